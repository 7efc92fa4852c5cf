-- Reads a JSON list of texts. For each, prints every character with the syntax group that colours it.

local results = {}
for _, text in ipairs(vim.json.decode(io.read("*a"))) do
  vim.cmd.enew({ bang = true })
  local lines, characters = vim.split(text, "\n"), {}
  vim.api.nvim_buf_set_lines(0, 0, -1, true, lines)
  vim.bo.syntax = "bide"
  for row, line in ipairs(lines) do
    for _, column in ipairs(vim.str_utf_pos(line)) do
      local character = line:sub(column, column + vim.str_utf_end(line, column))
      table.insert(characters, { character, vim.fn.synIDattr(vim.fn.synID(row, column, true), "name") })
    end
    table.insert(characters, { "\n", "" })
  end
  table.remove(characters)
  table.insert(results, characters)
end
io.write(vim.json.encode(results))
