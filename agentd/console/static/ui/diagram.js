// Draws the machine that the daemon describes. Only the layout is here: a state that it does not know joins
// the bottom row, and an edge that it has no route for is a straight line.

import { svg } from "./dom.js";

const [WIDTH, BOX_HEIGHT, BOTTOM_ROW, CORNER] = [400, 28, 548, 8];
const PLACES = {
  Idle: [200, 22, 124],
  CheckingQueue: [200, 84, 124],
  Completing: [66, 140, 92],
  Compacting: [326, 140, 96],
  StreamingLLM: [200, 176, 124],
  PostStream: [200, 236, 124],
  EvaluatingTools: [200, 296, 124],
  ApprovingTools: [106, 354, 120],
  BlockingTools: [294, 354, 120],
  ExecutingTools: [200, 412, 124],
  PostToolExecution: [200, 470, 136],
};
// The corners of each route, as x and y in turn.
const ROUTES = {
  "CheckingQueue Completing": [138, 79, 72, 79, 72, 126],
  "Completing CheckingQueue": [92, 126, 92, 90, 138, 90],
  "CheckingQueue Compacting": [262, 90, 308, 90, 308, 126],
  "Compacting CheckingQueue": [340, 126, 340, 79, 262, 79],
  "CheckingQueue StreamingLLM": [200, 98, 200, 162],
  "StreamingLLM CheckingQueue": [224, 162, 224, 98],
  "CheckingQueue EvaluatingTools": [160, 98, 160, 118, 122, 118, 122, 290, 138, 290],
  "PostStream CheckingQueue": [262, 236, 392, 236, 392, 79, 262, 79],
  "PostToolExecution CheckingQueue": [268, 470, 392, 470, 392, 79, 262, 79],
  "Completing Idle": [44, 126, 44, 28, 138, 28],
  "Completing EvaluatingTools": [66, 154, 66, 302, 138, 302],
  "EvaluatingTools ApprovingTools": [176, 310, 176, 323, 106, 323, 106, 340],
  "EvaluatingTools BlockingTools": [224, 310, 224, 323, 294, 323, 294, 340],
  "ApprovingTools ExecutingTools": [106, 368, 106, 406, 138, 406],
  "BlockingTools ExecutingTools": [294, 368, 294, 406, 262, 406],
  "ApprovingTools Idle": [46, 354, 8, 354, 8, 17, 138, 17],
  "ExecutingTools Idle": [138, 418, 8, 418, 8, 17, 138, 17],
};

function straight([x1, y1], [x2, y2]) {
  const inset = (Math.sign(y2 - y1) * BOX_HEIGHT) / 2;
  return [x1, y1 + inset, x2, y2 - inset];
}

/** A line with rounded corners, and an arrow's head. */
function arrow(route) {
  const points = route.flatMap((x, place) => (place % 2 ? [] : [[x, route[place + 1]]]));
  const towards = ([x, y], [toX, toY], distance) => {
    const length = Math.hypot(toX - x, toY - y) || 1;
    return [x + ((toX - x) * distance) / length, y + ((toY - y) * distance) / length];
  };
  const corners = points.slice(1, -1).map((point, place) => {
    return `L${towards(point, points[place], CORNER)}Q${point} ${towards(point, points[place + 2], CORNER)}`;
  });
  const [tip, base] = [1.5, 6].map((distance) => towards(points.at(-1), points.at(-2), distance));
  const [dx, dy] = [(tip[0] - base[0]) * 0.7, (tip[1] - base[1]) * 0.7];
  return `M${points[0]}${corners.join("")}L${tip}M${base[0] - dy},${base[1] + dx}L${tip}L${base[0] + dy},${base[1] - dx}`;
}

export function drawDiagram({ states, edges }) {
  const others = states.filter((state) => !PLACES[state]);
  const share = (WIDTH - 40) / others.length;
  const placeOf = (state) =>
    PLACES[state] ?? [20 + share * (others.indexOf(state) + 0.5), BOTTOM_ROW, share - 16];
  // Nearly every state can fail, be cancelled or stop, which as arrows would hide all else.
  const endings = edges
    .filter(({ sources }) => sources.length > states.length / 2)
    .map((edge) => edge.target);
  const lines = edges.flatMap(({ sources, trigger, target }) =>
    sources
      .filter((source) => source !== target && !endings.includes(source) && !endings.includes(target))
      .map((source) => {
        const d = arrow(ROUTES[`${source} ${target}`] ?? straight(placeOf(source), placeOf(target)));
        return svg(
          "path.edge",
          { d, "data-source": source },
          svg("title", `${source} to ${target}: ${trigger}`),
        );
      }),
  );
  const boxes = states.map((state) => {
    const [x, y, width] = placeOf(state);
    const frame = svg("rect", { x: x - width / 2, y: y - BOX_HEIGHT / 2, width, height: BOX_HEIGHT, rx: 8 });
    return svg("g.node", { "data-state": state }, frame, svg("text", { x, y }, state));
  });
  const wires = svg("g", lines);
  const note = svg(
    "text.note",
    { x: WIDTH / 2, y: BOTTOM_ROW - 30 },
    "From any working state, and then to Idle",
  );
  const element = svg(
    "svg.diagram",
    { viewBox: `0 0 ${WIDTH} ${BOTTOM_ROW + 22}`, role: "img" },
    wires,
    boxes,
    note,
  );

  function light({ state, rest, from }) {
    element.setAttribute("aria-label", `The state machine, in ${state}`);
    for (const box of boxes) {
      box.classList.toggle("lit", box.dataset.state === state);
      box.classList.toggle("left", box.dataset.state === from);
      box.classList.toggle("held", box.dataset.state === from && rest !== null);
    }
    for (const line of lines) {
      if (line.classList.toggle("lit", line.dataset.source === state)) wires.append(line); // on top of shared lanes
    }
  }
  return { element, light };
}
