// Places layers from left to right by depth. A network is far longer than it is wide, so the ranks wrap into
// lines, as text does. Boxes sit on tracks. A result that is read beyond the next rank travels in one thin
// lane between the tracks, so no wire passes under a box, and a long skip costs no more than a short one.

const BOX = { width: 92, height: 30 };
const RANK_GAP = 22;
const RANK_PITCH = RANK_GAP + BOX.width;
const TRACK_PITCH = { withBoxes: BOX.height + 8, wiresOnly: 7 };
const TURN_PITCH = 5; // between wires that return to the next line together
const LINE_GAP = 20;

// `layers` is in topological order. Returns the size of the drawing, and for each layer its box, the wires
// that carry its result, and the bends that lead from those to its readers or into its lane.
function layOutGraph(layers, aspect) {
  const places = rankLayers(layers);
  assignTracks(layers, places);
  const sheet = bestSheet(places, aspect);
  const bend = (rank, from, to) => {
    const x = sheet.x(rank);
    return { x0: x - RANK_GAP, y0: sheet.y(rank, from), x1: x, y1: sheet.y(rank, to) };
  };
  const boxes = layers.map((layer) => {
    const { rank, lastRank, track, lane } = places[layer.index];
    const bends = layer.users.map((user) => {
      const reader = places[user.index];
      return { user, ...bend(reader.rank, reader.rank === rank + 1 ? track : lane, reader.track) };
    });
    const x = sheet.x(rank);
    const wires = lastRank > rank ? [sheet.wire(x + BOX.width, rank, rank + 1, track)] : [];
    if (lane !== undefined) {
      bends.push(bend(rank + 1, track, lane));
      wires.push(sheet.wire(sheet.x(rank + 1), rank + 1, lastRank, lane));
    }
    return { layer, x, y: sheet.y(rank, track) - BOX.height / 2, wires, bends };
  });
  return { boxes, width: sheet.width, height: sheet.height };
}

function rankLayers(layers) {
  const places = [];
  const rankOf = (layer) => places[layer.index].rank;
  for (const layer of layers) places.push({ rank: Math.max(0, most(layer.inputs, rankOf) + 1) });
  for (const layer of layers) {
    const place = places[layer.index];
    if (layer.inputs.length === 0 && layer.users.length > 0) place.rank = least(layer.users, rankOf) - 1;
    place.lastRank = Math.max(place.rank, most(layer.users, rankOf));
  }
  return places;
}

// Each layer takes the free track that is nearest to those of its inputs. Tracks are whole numbers, and
// the lanes above a track are fractions that approach the track before it.
function assignTracks(layers, places) {
  const freeFrom = new Map();
  const placeOf = (layer) => places[layer.index];
  for (const layer of [...layers].sort((a, b) => placeOf(a).rank - placeOf(b).rank)) {
    const place = placeOf(layer);
    const tracks = layer.inputs.map((input) => placeOf(input).track).sort((a, b) => a - b);
    const wanted = tracks[(tracks.length - 1) >> 1] ?? 0;
    place.track = wanted;
    for (let step = 1; freeFrom.get(place.track) > place.rank; ++step) place.track += step % 2 ? step : -step;
    freeFrom.set(place.track, place.rank + 1);
    if (place.lastRank <= place.rank + 1) continue;
    let divisor = 2;
    do place.lane = place.track - 1 + 1 / divisor++;
    while (freeFrom.get(place.lane) > place.rank + 1);
    freeFrom.set(place.lane, place.lastRank);
  }
}

// The wrapping that can be drawn largest in a window of this shape.
function bestSheet(places, aspect) {
  const ranks = Math.max(1, most(places, (place) => place.rank) + 1);
  const extent = (sheet) => Math.max(sheet.width, sheet.height * aspect);
  let best = new Sheet(places, ranks, ranks);
  for (let lines = 2; ranks / lines >= 6; lines = Math.ceil(lines * 1.1)) {
    const sheet = new Sheet(places, ranks, Math.ceil(ranks / lines));
    if (extent(sheet) < extent(best)) best = sheet;
    if (sheet.height * aspect > 2 * sheet.width) break;
  }
  return best;
}

// Coordinates for ranks and tracks, at a given number of ranks to a line.
class Sheet {
  constructor(places, ranks, ranksPerLine) {
    this.ranksPerLine = ranksPerLine;
    this.lines = Array.from({ length: Math.ceil(ranks / ranksPerLine) }, () => ({
      pitches: new Map(), // these three are by track
      middles: new Map(),
      turns: new Map(), // the order, from the top, of the wires that go on to the next line
    }));
    for (const place of places) this.#reserve(place);
    this.height = 0;
    for (const line of this.lines) this.#stack(line);
    this.margin = TURN_PITCH * (most(this.lines, (line) => line.turns.size) + 2);
    this.width = 2 * this.margin + ranksPerLine * RANK_PITCH;
  }

  x(rank) {
    return this.margin + (rank % this.ranksPerLine) * RANK_PITCH + RANK_GAP;
  }

  y(rank, track) {
    return this.lines[this.#lineOf(rank)].middles.get(track);
  }

  // Wires turn in nested order, so those that return together do not cross.
  wire(startX, rank, lastRank, track) {
    const points = [[startX, this.y(rank, track)]];
    for (let index = this.#lineOf(rank); index < this.#lineOf(lastRank); ++index) {
      const { middles, turns, bottom } = this.lines[index];
      const fromBelow = turns.size - turns.get(track);
      const right = this.width - this.margin + TURN_PITCH * (fromBelow + 1);
      const left = this.margin - TURN_PITCH * (turns.get(track) + 1);
      const gutter = bottom + LINE_GAP / 2 + TURN_PITCH * (fromBelow - 0.5);
      const next = this.lines[index + 1].middles.get(track);
      points.push([right, middles.get(track)], [right, gutter], [left, gutter], [left, next]);
    }
    points.push([this.x(lastRank) - RANK_GAP, this.y(lastRank, track)]);
    return points;
  }

  #lineOf(rank) {
    return Math.floor(rank / this.ranksPerLine);
  }

  #reserve({ rank, lastRank, track, lane }) {
    this.lines[this.#lineOf(rank)].pitches.set(track, TRACK_PITCH.withBoxes);
    if (lastRank > rank) this.#reserveWire(rank, rank + 1, track);
    if (lane !== undefined) this.#reserveWire(rank + 1, lastRank, lane);
  }

  #reserveWire(rank, lastRank, track) {
    for (let index = this.#lineOf(rank); index <= this.#lineOf(lastRank); ++index) {
      const { pitches, turns } = this.lines[index];
      if (!pitches.has(track)) pitches.set(track, TRACK_PITCH.wiresOnly);
      if (index < this.#lineOf(lastRank)) turns.set(track, 0);
    }
  }

  #stack(line) {
    let turn = 0;
    for (const [track, pitch] of [...line.pitches].sort(([a], [b]) => a - b)) {
      line.middles.set(track, this.height + pitch / 2);
      if (line.turns.has(track)) line.turns.set(track, turn++);
      this.height += pitch;
    }
    line.bottom = this.height;
    if (line !== this.lines.at(-1)) this.height += LINE_GAP + TURN_PITCH * turn;
  }
}
