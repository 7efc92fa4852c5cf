-- Edits the program in the current folder with Neovim's own commands, and prints what each one showed, as JSON.

local seen = {}

local function wait(what, find)
  local found
  assert(vim.wait(30000, function()
    found = find()
    return found and true or false
  end, 5), "waited in vain for " .. what)
  return found
end

local function text(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n")
end

local function go_to(pattern)
  vim.cmd.buffer("main.bide")
  vim.fn.cursor(1, 1)
  assert(vim.fn.search(pattern, "c") > 0, pattern)
end

local function popup(open)
  open()
  local window = wait("a popup", function()
    return vim.iter(vim.api.nvim_list_wins()):find(function(window)
      return vim.api.nvim_win_get_config(window).relative ~= ""
    end)
  end)
  local shown = text(vim.api.nvim_win_get_buf(window))
  vim.api.nvim_win_close(window, true)
  return shown
end

local function listed(ask)
  local items
  ask({ on_list = function(list) items = list.items end })
  return vim.tbl_map(function(item)
    return ("%s:%d:%d"):format(vim.fs.basename(item.filename), item.lnum, item.col)
  end, wait("a list", function() return items end))
end

local function changed(change)
  local before = text(0)
  change()
  wait("an edit", function() return text(0) ~= before end)
end

local function diagnostics(count)
  wait(count .. " diagnostics", function() return #vim.diagnostic.get(0) == count end)
  return vim.tbl_map(function(it) return vim.split(it.message, "\n")[1] end, vim.diagnostic.get(0))
end

vim.cmd.edit("main.bide")
seen.client = wait("the server", function() return vim.lsp.get_clients({ bufnr = 0 })[1] end).name
seen.diagnostics = diagnostics(1)

go_to("lenght")
vim.ui.select = function(actions, _, choose)
  seen.action = actions[1].action.title
  choose(actions[1])
end
changed(vim.lsp.buf.code_action)
diagnostics(0)
seen.hint = wait("a hint", function() return vim.lsp.inlay_hint.get({ bufnr = 0 })[1] end).inlay_hint.label

go_to("scaled(")
seen.hover = popup(vim.lsp.buf.hover)
seen.references = listed(function(options) vim.lsp.buf.references(nil, options) end)
seen.symbols = listed(vim.lsp.buf.document_symbol)
seen.search = listed(function(options) vim.lsp.buf.workspace_symbol("scaled", options) end)
vim.lsp.buf.definition()
wait("a jump", function() return vim.fs.basename(vim.api.nvim_buf_get_name(0)) == "shapes.bide" end)
seen.definition = vim.api.nvim_get_current_line()

go_to([[, \zs3]])
seen.signature = popup(vim.lsp.buf.signature_help)
go_to([[\.\zsarea]])
seen.implementations = listed(vim.lsp.buf.implementation)

go_to("scaled(")
vim.ui.input = function(options, confirm)
  seen.prompt = options.default
  confirm("größer")
end
changed(vim.lsp.buf.rename)
-- The second rename starts from buffers that nobody has saved. Neovim holds a buffer's changes back for a moment,
-- unless it has a request to send about that buffer.
for buffer in pairs(vim.lsp.get_clients()[1].attached_buffers) do
  local params = { textDocument = vim.lsp.util.make_text_document_params(buffer) }
  assert(vim.lsp.buf_request_sync(buffer, "textDocument/documentSymbol", params, 30000))
end
changed(function() vim.lsp.buf.rename("grown") end)
changed(function() vim.lsp.buf.format({ timeout_ms = 30000 }) end)
vim.cmd("silent wall")

vim.lsp.get_clients()[1]:stop()
wait("the server's end", function() return #vim.lsp.get_clients() == 0 end)
io.write(vim.json.encode(seen))
