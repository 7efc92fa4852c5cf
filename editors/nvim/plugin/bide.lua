-- Starts `bide lsp` for every Bide buffer. Needs Neovim 0.11.

vim.filetype.add({ extension = { bide = "bide" } })
vim.lsp.enable("bide")
