# Every target builds the environments that it needs, in .venvs/.
PYTHON ?= python3
export PYTHON

VENVS := .venvs
DEV := $(VENVS)/dev/bin
HOSTS := $(VENVS)/airflow/ready $(VENVS)/spark/ready $(VENVS)/dbt/ready
SPARKS := spark spark-4.1 spark-3.5
SHIM := spark_listener/jvm-shim
JAR := spark_listener/lineage_emitters_spark/shim.jar
BENCH := $(addprefix bench-,delivery collector graph sql capture airflow dbt spark)
MATRIX := kafka $(addprefix matrix-,lowest newest install airflow spark dbt cloud backends soak)

.PHONY: demo test unit hosts lint matrix $(MATRIX) bench $(BENCH) jar check-jar built-jar clean java postgres redis viewers
.PRECIOUS: $(VENVS)/%/ready

demo: java $(HOSTS)
	@$(VENVS)/airflow/bin/python examples/fraud/demo.py

# Side by side, since the one mostly waits and the other mostly computes.
test: java postgres viewers $(VENVS)/dev/ready $(VENVS)/duckdb-1/ready $(HOSTS) $(VENVS)/spark/connectors
	@$(MAKE) --no-print-directory --jobs 2 --keep-going unit hosts

# The tests that start no host.
unit: postgres viewers $(VENVS)/dev/ready $(VENVS)/duckdb-1/ready
	$(DEV)/pytest --quiet --ignore tests/hosts --ignore tests/matrix
	$(VENVS)/duckdb-1/bin/pytest --quiet tests/capture

hosts: java postgres $(VENVS)/dev/ready $(HOSTS) $(VENVS)/spark/connectors
	$(DEV)/pytest --quiet tests/hosts

lint: $(VENVS)/dev/ready
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports --no-cache

matrix: $(MATRIX)

# The lowest versions of our own dependencies, on the oldest Python.
matrix-lowest: postgres viewers $(VENVS)/lowest/ready
	$(VENVS)/lowest/bin/pytest --ignore tests/hosts --ignore tests/matrix

# `make test` of the last commit, on the newest Python.
matrix-newest:
	rm -rf build/newest
	git clone --quiet . build/newest
	python=$$(scripts/python.sh 3.13) && $(MAKE) -C build/newest test PYTHON="$$python"

matrix-install: java $(VENVS)/dev/ready $(HOSTS)
	$(DEV)/pytest tests/matrix/test_install.py

matrix-soak: java postgres $(VENVS)/dev/ready $(HOSTS)
	$(DEV)/pytest -s tests/matrix/test_soak.py

matrix-dbt: postgres $(HOSTS) $(addprefix $(VENVS)/,$(addsuffix /ready,dev dbt-1.8 dbt-duckdb-1 bench-dbt))
	$(DEV)/pytest tests/matrix/test_dbt_*.py
	DBT_VENV=dbt-1.8 $(DEV)/pytest tests/hosts/test_dbt*.py
	DBT_VENV=dbt-duckdb-1 $(DEV)/pytest tests/hosts/test_dbt*.py

matrix-airflow: postgres redis $(VENVS)/dev/ready $(VENVS)/airflow-2/ready $(HOSTS)
	AIRFLOW_VENV=airflow-2 $(DEV)/pytest tests/hosts/test_airflow_*.py tests/matrix/test_airflow_celery.py
	$(DEV)/pytest tests/matrix/test_airflow_*.py

matrix-spark: postgres $(VENVS)/dev/ready $(VENVS)/kafka/jars $(HOSTS) $(SPARKS:%=$(VENVS)/%/connectors)
	$(DEV)/pytest tests/matrix/test_spark_*.py
	SPARK_VENV=spark-4.1 $(DEV)/pytest tests/matrix/test_spark_lakehouse.py tests/matrix/test_spark_beside_official.py
	SPARK_VENV=spark-3.5 $(DEV)/pytest tests/hosts/test_spark_*.py tests/matrix/test_spark_*.py

# The cloud providers' real operators and drivers, against stand-ins on loopback.
matrix-cloud: java postgres $(addprefix $(VENVS)/,$(addsuffix /ready,dev airflow-cloud emulators snowflake-3 snowflake-5 dbt-snowflake)) $(HOSTS) $(VENVS)/spark-3.5/connectors
	AIRFLOW_VENV=airflow-cloud $(DEV)/pytest tests/matrix/test_cloud_*.py

# A real single-node broker, which the test kills and restarts.
kafka: $(VENVS)/dev/ready $(VENVS)/kafka/jars
	$(DEV)/pytest tests/matrix/test_kafka_broker.py

# The demo's events, in a real Marquez, and through Kafka in a real Data.Rentgen.
matrix-backends: java postgres $(HOSTS) $(addprefix $(VENVS)/,dev/ready rentgen/ready kafka/jars marquez/jars)
	$(DEV)/pytest tests/matrix/test_backends.py

$(VENVS)/%/jars: environments/%.xml
	@scripts/need.sh jdk maven
	rm -rf $@
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies "-DoutputDirectory=$(CURDIR)/$@"

$(VENVS)/%/connectors: environments/spark.xml $(VENVS)/%/ready
	@scripts/need.sh jdk maven
	rm -rf $@
	mvn --batch-mode --quiet --file $< dependency:copy@$* "-DoutputDirectory=$(CURDIR)/$@"

# One at a time, and all of them, even if one misses a target.
bench:
	@$(MAKE) --no-print-directory --jobs 1 --keep-going $(BENCH)

bench-delivery bench-collector bench-graph: bench-%: $(VENVS)/dev/ready
	$(DEV)/python benchmarks/$*.py $(ARGS)

bench-capture: postgres $(VENVS)/dev/ready
	$(DEV)/python benchmarks/capture.py $(ARGS)

bench-airflow: postgres $(VENVS)/dev/ready $(HOSTS)
	$(DEV)/python benchmarks/airflow.py

bench-sql: $(VENVS)/bench-sql/ready
	$(VENVS)/bench-sql/bin/python benchmarks/sql.py $(TPC)

bench-dbt: $(VENVS)/bench-dbt/ready
	$(VENVS)/bench-dbt/bin/python benchmarks/dbt.py $(ARGS)

bench-spark: java $(VENVS)/spark-4.1/connectors
	$(VENVS)/spark-4.1/bin/python benchmarks/spark.py $(ARGS)

jar: built-jar
	cp $(SHIM)/target/shim.jar $(JAR)

check-jar: built-jar
	$(PYTHON) scripts/same_jar.py $(SHIM)/target/shim.jar $(JAR)

built-jar:
	@scripts/need.sh jdk maven
	rm -rf $(SHIM)/target
	mvn --batch-mode --quiet --file $(SHIM)/pom.xml package

java postgres redis:
	@scripts/need.sh git $@

# What the tests look at the page and the diagrams with.
viewers:
	@scripts/need.sh chromium chromedriver graphviz

$(VENVS)/dev/ready $(VENVS)/duckdb-1/ready $(VENVS)/lowest/ready: environments/tests.txt
$(VENVS)/airflow/ready $(VENVS)/airflow-2/ready: environments/airflow-providers.txt
$(VENVS)/airflow-cloud/ready: environments/airflow.txt environments/airflow-providers.txt
$(VENVS)/bench-dbt/ready $(VENVS)/dbt-duckdb-1/ready: environments/dbt.txt

$(VENVS)/%/ready: environments/%.txt environments/overrides.txt pyproject.toml
	@scripts/environment.sh $*

clean:
	rm -rf $(VENVS) build dist $(SHIM)/target
