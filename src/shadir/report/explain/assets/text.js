// IR text in colour.

const tokenPattern = new RegExp(data.tokens.map(([, pattern]) => `(${pattern})`).join("|"), "g");

// Words that the line's `twin`, on the other side of a difference, lacks are marked.
function coloured(text, twin = null) {
  const shared = twin === null ? null : new Set(twin.match(tokenPattern));
  const pieces = document.createDocumentFragment();
  let end = 0;
  for (const match of text.matchAll(tokenPattern)) {
    const [kind] = data.tokens[match.slice(1).findIndex(group => group !== undefined)];
    const token = element("span", kind, match[0]);
    const value = valueNamed.get(match[0]);
    if (value) token.dataset.value = value.number;
    token.classList.toggle("differs", shared !== null && !shared.has(match[0]));
    pieces.append(text.slice(end, match.index), token);
    end = match.index + match[0].length;
  }
  pieces.append(text.slice(end));
  return pieces;
}
