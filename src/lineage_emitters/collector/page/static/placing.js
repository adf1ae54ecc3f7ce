// From the server's layers to coordinates: each slot keeps its order, and comes as near its neighbours as it can.

export const WIDTH = 236;
const [GUTTER, NODE_SPACE, LANE_SPACE] = [84, 22, 10];
const SWEEPS = 8;

export const laneKey = (from, to) => JSON.stringify([from, to]);

/** `sizeOf(address)` is `{height, port}`, where `port` is how far down its edges meet it. */
export function place(layers, edges, sizeOf) {
  const [boxes, lanes] = [new Map(), new Map()];
  const columns = layers.map((layer, index) =>
    layer.map((entry) => {
      const isLane = Array.isArray(entry);
      const size = isLane ? { height: 0, port: 0 } : sizeOf(entry);
      const slot = { ...size, isLane, x: index * (WIDTH + GUTTER), y: 0, near: [] };
      if (isLane) lanes.set(laneKey(...entry), [...(lanes.get(laneKey(...entry)) ?? []), slot]);
      else boxes.set(entry, slot);
      return slot;
    }),
  );
  for (const { from, to } of edges) {
    const chain = [boxes.get(from), ...(lanes.get(laneKey(from, to)) ?? []), boxes.get(to)];
    chain.slice(1).forEach((slot, index) => {
      if (slot.x <= chain[index].x) return;
      slot.near.push(chain[index]);
      chain[index].near.push(slot);
    });
  }
  for (const column of columns) stack(column, () => 0);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of sweep % 2 ? columns.toReversed() : columns) stack(column, wish);
  }
  const slots = columns.flat();
  const top = slots.reduce((least, { y }) => Math.min(least, y), Infinity);
  for (const slot of slots) slot.y = Math.round(slot.y - top);
  const height = slots.reduce((most, slot) => Math.max(most, slot.y + slot.height), 0);
  return { boxes, lanes, width: layers.length * (WIDTH + GUTTER) - GUTTER, height };
}

function wish({ near, y, port }) {
  return near.length ? near.reduce((sum, other) => sum + other.y + other.port, 0) / near.length - port : y;
}

/** Slots that would overlap form a block, which sits at the mean of their wishes. */
function stack(column, wishOf) {
  const blocks = [];
  let offset = 0;
  column.forEach((slot, index) => {
    let block = { sum: wishOf(slot) - offset, members: [[slot, offset]] };
    offset += slot.height + (slot.isLane && column[index + 1]?.isLane ? LANE_SPACE : NODE_SPACE);
    while (blocks.length && mean(blocks.at(-1)) > mean(block)) {
      const above = blocks.pop();
      block = { sum: above.sum + block.sum, members: above.members.concat(block.members) };
    }
    blocks.push(block);
  });
  for (const block of blocks) for (const [slot, below] of block.members) slot.y = mean(block) + below;
}

function mean({ sum, members }) {
  return sum / members.length;
}
