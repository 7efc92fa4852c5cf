return {
  cmd = { "bide", "lsp" },
  filetypes = { "bide" },
  root_markers = { ".git", "bide.toml" },
  on_attach = function(_, buffer)
    vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
  end,
}
