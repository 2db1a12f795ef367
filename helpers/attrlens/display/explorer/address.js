// The state of the controls as the part of an address after "#", so that a view can be linked to.

function toAddress({ named, edits, ...rest }) {
  const edit = [...edits].map(([key, factor]) => `${key}x${factor}`).join("_");
  const pairs = Object.entries({ ...rest, named: named ? "1" : "", edit });
  return `#${new URLSearchParams(pairs.filter(([, value]) => value !== ""))}`;
}

/** Whatever is missing, or is not among the `choices` for its key, keeps its value in `start`. */
function fromAddress(hash, start, choices) {
  const given = new URLSearchParams(hash.slice(1));
  const state = { ...start, named: given.get("named") === "1", edits: new Map() };
  for (const [key, values] of Object.entries(choices)) {
    state[key] = values.find((value) => String(value) === given.get(key)) ?? start[key];
  }
  state.focus = given.get("focus") ?? "";
  for (const [, key, factor] of (given.get("edit") ?? "").matchAll(/(\d+\.\d+)x(\d(?:\.\d+)?)/g)) {
    state.edits.set(key, Math.min(3, Number(factor)));
  }
  return state;
}
