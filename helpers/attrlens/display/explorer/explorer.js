// The controls change one state, and `draw` shows it. Users' texts are only ever set as text.

const MAX_CHANGED = 12; // images listed below an edit; the grid can show them all

function mount(host) {
  const data = JSON.parse(host.querySelector("script").textContent);
  const root = host.attachShadow({ mode: "open" });
  root.innerHTML = data.markup;
  const $ = (id) => root.getElementById(id);
  const copy = (id) => $(id).content.firstElementChild.cloneNode(true);
  const say = (id, text) => $(id).textContent !== text && ($(id).textContent = text);
  const { names, images } = data;
  const scores = new Scores(data);
  const inBook = host.closest(".bd-article");
  const ownsAddress = inBook || host.closest(".attrlens-report");

  const stops = (key) => [...new Set(data.views.map((v) => v[key]))].filter((v) => v !== null);
  const choices = {
    words: stops("words"),
    k: stops("k"),
    truth: stops("truth"),
    image: [...images.keys()],
    show: [...$("show").options].map((option) => option.value),
  };
  const start = { ...data.start, image: 0, show: "all" };
  let state = fromAddress(ownsAddress ? location.hash : "", start, choices);
  let view, before, after, timer; // `before` and `after` are every image's outcome around the edits

  function set(changes) {
    Object.assign(state, changes);
    draw();
    clearTimeout(timer); // browsers limit how often an address may change
    if (ownsAddress) timer = setTimeout(() => history.replaceState(null, "", toAddress(state)), 150);
  }

  function edit(key, factor) {
    factor === 1 ? state.edits.delete(key) : state.edits.set(key, factor);
    set({ focus: key });
  }

  const wordOf = (word) => data.words[word] || "(the name alone)";
  const isChanged = (i) => before[i].winner !== after[i].winner;
  const percent = (outcomes) => (100 * outcomes.reduce((n, o) => n + o.credit, 0)) / images.length;

  function drawControls() {
    for (const radio of $("sources").querySelectorAll("input")) radio.checked = radio.value === state.words;
    for (const note of root.querySelectorAll("[data-source]")) note.hidden = note.dataset.source !== state.words;
    $("named").checked = state.named;
    for (const [key, otherwise] of [["k", "all"], ["truth", "ours only"]]) {
      const text = String(view[key] ?? otherwise);
      Object.assign($(key), { value: choices[key].indexOf(state[key]), disabled: view[key] === null });
      $(key).setAttribute("aria-valuetext", text);
      say(`${key}-value`, text);
    }
    // Edits can be scored only on the page's images. If those are all, they move the headline.
    const moved = images.length === data.tested ? percent(after) - percent(before) : 0;
    const interval = `95% interval ${view.low.toFixed(1)} to ${view.high.toFixed(1)}`;
    const remark = state.edits.size ? `${view.accuracy.toFixed(1)}% before your edits` : interval;
    say("accuracy", `${(view.accuracy + moved).toFixed(1)}%`);
    say("interval", `right, of ${data.tested.toLocaleString("en")} held-out images (${remark})`);
  }

  function drawGrid() {
    const wanted = { all: () => true, wrong: (i) => after[i].credit < 1, maps: (i) => images[i].maps, changed: isChanged };
    [...$("grid").children].forEach((tile, i) => {
      const [radio, , mark] = tile.children;
      const { winner, credit } = after[i];
      const result = credit === 1 ? "right" : credit ? "a tie" : `taken for ${names[winner]}`;
      tile.hidden = !wanted[state.show](i);
      tile.title = radio.ariaLabel = `${names[images[i].label]}: ${result}`;
      radio.checked = i === state.image;
      mark.textContent = credit < 1 ? "✗" : "";
    });
    $("show").value = state.show;
    const count = $("grid").querySelectorAll(".tile:not([hidden])").length;
    const sample = images.length < data.tested ? ", a random sample of those tested" : "";
    say("count", `${count} of ${images.length} images${sample}. ✗ marks a mistake. The first rows are chosen to show both kinds.`);
  }

  function makeClass(number) {
    const panel = copy("class");
    for (const [word] of view.classes[number][1]) {
      const row = copy("term");
      const [box, button] = row.children;
      const key = termKey(number, word);
      box.ariaLabel = `Keep ${wordOf(word)} for ${names[number]}`;
      box.onchange = () => edit(key, Number(box.checked));
      button.firstChild.textContent = wordOf(word);
      button.onclick = () => set({ focus: key });
      panel.querySelector("ul").append(row);
    }
    return panel;
  }

  /** The winner and its rival keep their places during an edit. A new winner joins them. */
  function drawClasses() {
    const { label } = images[state.image];
    const [old, now] = [before[state.image], after[state.image]];
    const shown = [...new Set([old.winner, old.winner === label ? old.second : label, now.winner])];
    const evidence = shown.map((number) => scores.evidence(view, number, state.image, state.edits));
    const usual = shown.map((number) => view.classes[number][0]);
    const leads = usual.map((score) => score - Math.min(...usual));
    const sizes = evidence.flat().map(Math.abs);
    const total = [...sizes, ...leads].reduce((sum, size) => sum + size) || 1;
    const share = (part) => (part / total).toLocaleString("en", { style: "percent", signDisplay: "exceptZero" });
    const terms = shown.flatMap((n) => view.classes[n][1].map(([word]) => ({ key: termKey(n, word), n, word })));
    const focus = terms.find(({ key }) => key === state.focus) ?? terms[0];

    const panels = $("classes").children;
    shown.forEach((number, place) => {
      const id = `${data.views.indexOf(view)} ${number}`; // a panel that stays keeps the keyboard's focus
      if (panels[place]?.dataset.id !== id) {
        const made = makeClass(number);
        made.dataset.id = id;
        panels[place] ? panels[place].replaceWith(made) : $("classes").append(made);
      }
      const [title, list, note] = panels[place].children;
      const role = `${number === now.winner ? "winner" : "rival"}${number === label ? ", the true class" : ""}`;
      const sum = evidence[place].reduce((a, b) => a + b, leads[place]);
      panels[place].classList.toggle("winner", number === now.winner);
      title.replaceChildren(`${names[number]} `, Object.assign(document.createElement("small"), { textContent: role }));
      note.textContent = `${share(sum)} in all${leads[place] ? `, with a head start of ${share(leads[place])} on every image` : ""}`;
      [...list.children].forEach(({ children: [box, button] }, slot) => {
        const [key, part] = [termKey(number, view.classes[number][1][slot][0]), evidence[place][slot]];
        box.checked = state.edits.get(key) !== 0;
        button.ariaPressed = key === focus.key;
        button.className = part < 0 ? "against" : "";
        button.style.setProperty("--share", `${(100 * Math.abs(part)) / (Math.max(...sizes) || 1)}%`);
        button.lastChild.textContent = share(part);
      });
    });
    while (panels.length > shown.length) $("classes").lastChild.remove();
    return focus;
  }

  function drawImage(focus) {
    const { label, picture, file, maps } = images[state.image];
    const { winner, credit, ties } = after[state.image];
    const verdict = credit === 1 ? `✓ ${names[label]}, rightly` : `✗ ${names[label]}, taken for ${names[winner]}`;
    say("verdict", ties ? `${names[label]}: ${ties + 1} classes tie for first place` : verdict);
    $("verdict").className = credit < 1 ? "wrong" : "";
    Object.assign($("picture"), { src: picture, alt: `${names[label]} (${file})`, title: file });
    $("under").src = picture;

    const levels = maps?.[focus?.word];
    $("heat").hidden = !levels;
    if (levels) paintHeatmap($("map"), bytesOf(levels), data.palette);
    if (levels) $("map").ariaLabel = `Heatmap of ${wordOf(focus.word)}`;
    const count = images.filter((image) => image.maps).length;
    const missing = maps ? "This word has no heatmap here" : count ? `Only the first ${count} images have heatmaps` : "This page has no heatmaps";
    say("map-note", levels ? "Yellow is where the word responds most" : missing);

    const factor = state.edits.get(focus?.key) ?? 1;
    Object.assign($("weight"), { value: factor, disabled: !focus });
    $("weight").oninput = () => edit(focus.key, $("weight").valueAsNumber);
    say("word", focus ? `“${wordOf(focus.word)}” for ${names[focus.n]}` : "no word");
    say("weight-value", `× ${factor}`);
  }

  function drawEffect() {
    const changed = choices.image.filter(isChanged);
    const moved = (sign) => changed.filter((i) => Math.sign(after[i].credit - before[i].credit) === sign).length;
    const effect = `Your edits change the class of ${changed.length} of ${images.length} images: ${moved(1)} mended, ${moved(-1)} broken.`;
    say("effect", state.edits.size ? effect : "Press a word to see or reweight it. Untick it to strike it out.");
    $("undo").disabled = !state.edits.size;
    const listed = changed.slice(0, MAX_CHANGED);
    const texts = listed.map((i) => `${after[i].credit === 1 ? "✓" : "✗"} ${names[before[i].winner]} → ${names[after[i].winner]}`);
    if ($("changed").dataset.id === String([listed, texts])) return;
    $("changed").dataset.id = [listed, texts];
    const buttons = listed.map((i, place) => {
      const button = copy("change");
      button.firstChild.src = images[i].picture;
      button.lastChild.textContent = texts[place];
      button.onclick = () => set({ image: i });
      return button;
    });
    $("changed").replaceChildren(...buttons);
  }

  function draw() {
    const fits = (v) => ["words", "named", "k", "truth"].every((key) => [null, state[key]].includes(v[key]));
    view = data.views.find(fits);
    before = view.outcomes ??= scores.outcomes(view, new Map());
    after = state.edits.size ? scores.outcomes(view, state.edits) : before;
    drawControls();
    drawGrid();
    drawImage(drawClasses());
    drawEffect();
  }

  for (const words of choices.words) {
    const label = $("sources").appendChild(copy("source"));
    Object.assign(label.firstChild, { value: words, onchange: () => set({ words }) });
    label.lastChild.textContent = data.sources[words];
  }
  images.forEach(({ picture }, image) => {
    const [radio, thumbnail] = $("grid").appendChild(copy("tile")).children;
    radio.onchange = () => set({ image });
    thumbnail.src = picture;
  });
  for (const key of ["k", "truth"]) {
    $(key).max = choices[key].length - 1;
    $(key).oninput = () => set({ [key]: choices[key][$(key).value] });
  }
  $("named").onchange = () => set({ named: $("named").checked });
  $("show").onchange = () => set({ show: $("show").value });
  $("undo").onclick = () => set({ edits: new Map() });
  if (inBook) for (const link of root.querySelectorAll("[data-page]")) link.href = `${link.dataset.page}.html`;
  if (ownsAddress) {
    addEventListener("hashchange", ({ newURL }) => {
      const { hash } = new URL(newURL);
      if (!hash.includes("=")) return; // a heading of the page
      clearTimeout(timer);
      state = fromAddress(hash, start, choices);
      draw();
    });
  }
  say("about", data.about);
  say("credit", data.credit);
  draw();
}

for (const host of document.querySelectorAll(".attrlens-explorer")) {
  if (!host.shadowRoot && host.querySelector("script")) mount(host);
}
