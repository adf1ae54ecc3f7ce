from lineage_emitters.answers.query import Query
from lineage_emitters.answers.scene import Scene
from lineage_emitters.events.wire import Json

PARAMETERS: tuple[str, ...] = ()


def report(scene: Scene, query: Query) -> Json:
    raise NotImplementedError
