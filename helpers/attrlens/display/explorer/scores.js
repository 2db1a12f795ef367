// The classifier's arithmetic. It mirrors Classifier.reweight and evaluate in the Python package.

const bytesOf = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

/** An edit multiplies the weight of one class's word. This is its key. */
const termKey = (number, word) => `${number}.${word}`;

class Scores {
  constructor(data) {
    this.data = data;
    this.cosines = new Int16Array(bytesOf(data.cosines).buffer);
    this.barred = new Set(data.barred);
  }

  /** What each of a class's words adds on this image, beyond what it adds on the average image. */
  evidence(view, number, image, edits) {
    const { images, step } = this.data;
    return view.classes[number][1].map(([word, column, weight]) => {
      const factor = edits.size ? (edits.get(termKey(number, word)) ?? 1) : 1;
      return factor * weight * step * this.cosines[column * images.length + image];
    });
  }

  score(view, number, image, edits) {
    if (this.barred.has(number)) return -Infinity;
    const [usual] = view.classes[number];
    return this.evidence(view, number, image, edits).reduce((sum, part) => sum + part, usual);
  }

  /** Each image's winner, runner-up and credit: 1, 0, or a share where its class ties. */
  outcomes(view, edits) {
    const { images } = this.data;
    const none = new Map();
    view.scores ??= images.map((_, i) => view.classes.map((_, n) => this.score(view, n, i, none)));
    const edited = [...edits.keys()].map((key) => parseInt(key)).filter((n) => view.classes[n]);
    return images.map(({ label }, image) => {
      const scores = view.scores[image].slice();
      for (const number of edited) scores[number] = this.score(view, number, image, edits);
      const top = Math.max(...scores);
      const tied = [...scores.keys()].filter((n) => top - scores[n] <= 1e-6 * Math.abs(top));
      const [winner, credit] = [tied[0], tied.includes(label) / tied.length];
      scores[winner] = -Infinity;
      return { winner, second: scores.indexOf(Math.max(...scores)), credit, ties: tied.length - 1 };
    });
  }
}
