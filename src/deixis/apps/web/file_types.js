// Gradio refuses a file unless the browser calls it an image or a video, and many systems have no type for
// HEIC or MTS. `kinds` gives "image" or "video" for each suffix that the server reads.
function (kinds) {
  const ownType = Object.getOwnPropertyDescriptor(Blob.prototype, "type").get;
  Object.defineProperty(File.prototype, "type", {
    get() {
      const type = ownType.call(this);
      const suffix = this.name.slice(this.name.lastIndexOf(".")).toLowerCase();
      return !kinds[suffix] || /^(image|video)\//.test(type) ? type : `${kinds[suffix]}/${suffix.slice(1)}`;
    },
  });
  // The file dialog would hide them too.
  document.addEventListener("click", ({ target }) => {
    if (target.type === "file" && !target.accept.includes(",.")) {
      const offered = Object.keys(kinds).filter((suffix) => target.accept.includes(`${kinds[suffix]}/*`));
      target.accept = [target.accept, ...offered].join(",");
    }
  }, true);
}
