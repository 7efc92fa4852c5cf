// Runs the extension's grammar with the tokeniser that VS Code has.
//
// Standard input is a JSON list of texts. For each, the output has the scopes that are open at its end. With the
// argument `tokens`, it also has each token's text and scopes.

const fs = require("node:fs");
const path = require("node:path");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const GRAMMAR = path.join(__dirname, "../../../editors/vscode/bide.tmLanguage.json");

async function loadGrammar() {
  await oniguruma.loadWASM(fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
  const registry = new textmate.Registry({
    onigLib: Promise.resolve(oniguruma),
    loadGrammar: async () => textmate.parseRawGrammar(fs.readFileSync(GRAMMAR, "utf8"), GRAMMAR),
  });
  return registry.loadGrammar("source.bide");
}

function tokenise(grammar, text, wantsTokens) {
  const tokens = [];
  let stack = textmate.INITIAL;
  for (const line of text.split("\n")) {
    const result = grammar.tokenizeLine(line, stack);
    stack = result.ruleStack;
    if (wantsTokens) {
      tokens.push(...result.tokens.map((token) => [line.slice(token.startIndex, token.endIndex), token.scopes]));
      tokens.push(["\n", []]);
    }
  }
  return { open: grammar.tokenizeLine(" ", stack).tokens[0].scopes.slice(1), tokens: tokens.slice(0, -1) };
}

loadGrammar().then((grammar) => {
  const texts = JSON.parse(fs.readFileSync(0, "utf8"));
  console.log(JSON.stringify(texts.map((text) => tokenise(grammar, text, process.argv[2] === "tokens"))));
});
