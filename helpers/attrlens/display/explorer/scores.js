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

  /** The winner, the runner-up, and the credit: 1, 0, or a share where the image's class ties. */
  outcome(view, image, edits) {
    const scores = view.classes.map(([usual], number) =>
      this.barred.has(number)
        ? -Infinity
        : this.evidence(view, number, image, edits).reduce((sum, part) => sum + part, usual),
    );
    const top = Math.max(...scores);
    const tied = [...scores.keys()].filter((n) => top - scores[n] <= 1e-6 * Math.abs(top));
    const winner = tied[0];
    const credit = tied.includes(this.data.images[image].label) / tied.length;
    scores[winner] = -Infinity;
    return { winner, second: scores.indexOf(Math.max(...scores)), credit, ties: tied.length - 1 };
  }

  outcomes(view, edits) {
    return this.data.images.map((_, image) => this.outcome(view, image, edits));
  }
}
