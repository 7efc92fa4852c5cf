// Starts `bide lsp` for every Bide buffer.

const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("bide").get("path"), args: ["lsp"] };
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "bide" }));
  client = new LanguageClient("bide", "Bide", server, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
