" Neovim reads no TextMate grammar, so this is a plainer one.

if exists("b:current_syntax")
  finish
endif

" A string may span lines, so only the start of the file is known to be outside one.
syntax sync fromstart

syntax keyword bideKeyword async await blocking break catch continue defer else enum finally for if impl in let loop
syntax keyword bideKeyword match mut nosuspend pub resume return select shield spawn struct suspend throw trait try
syntax keyword bideKeyword unsafe var while yield
syntax keyword bideKeyword fn nextgroup=bideFunction skipwhite
syntax match bideFunction /\k\+/ contained
syntax keyword bideBoolean true false
syntax keyword bideConstant None self
syntax keyword bideType int i8 i16 i32 i64 u8 u16 u32 u64 float f32 f64 bool char str void never
syntax match bideType /\<\u\k*/
syntax match bideAttribute /@\k\+/
syntax match bideNumber /\v<(0x[0-9a-fA-F_]+|0[bo][0-7_]+|\d[0-9_]*(\.\d[0-9_]*)?([eE][-+]?\d+)?)>/

" These words are special only before certain others.
syntax match bideKeyword /\v<(as|dyn|foreach|import|once|own|throws|type)\ze\s+(in>)@![[:keyword:](@[]/
syntax match bideKeyword /\v<(export|nothrow)\ze\s+(export|extern|fn|nosuspend|nothrow|struct)>/
syntax match bideKeyword /\v<(extern|test)\ze\s+"/
syntax match bideKeyword /\v<init\ze\s+yield>/
" Any word after a dot is an ordinary name.
syntax match bideMember /\v\.@1<!\.[a-z_]\k*/

syntax match bideString /\v(<b)?'([^'\\]|\\(x\x\x|u\{\x+\}|.))'/
syntax region bideString start=/"/ end=/"/ contains=bideEscape,bideBrace,bideInterpolation
syntax region bideString start=/\<b"/ end=/"/ contains=bideEscape
syntax region bideString start=/\<b\?r\z(#*\)"/ end=/"\z1/
syntax match bideEscape /\v\\(x\x\x|u\{\x+\}|.)/ contained
syntax region bideInterpolation matchgroup=bideDelimiter start=/{/ end=/\v(:("[<^>])?[^}"]*)?\}/ contained contains=@bideCode
syntax region bideNested start=/[{([]/ end=/[])}]/ contained contains=@bideCode
syntax match bideBrace /{{\|}}/ contained
syntax match bideComment "//.*" contains=@Spell

syntax cluster bideCode contains=bideKeyword,bideBoolean,bideConstant,bideType,bideAttribute,bideNumber,bideMember
syntax cluster bideCode add=bideString,bideComment,bideNested

highlight default link bideKeyword Keyword
highlight default link bideFunction Function
highlight default link bideBoolean Boolean
highlight default link bideConstant Constant
highlight default link bideType Type
highlight default link bideAttribute PreProc
highlight default link bideNumber Number
highlight default link bideString String
highlight default link bideEscape SpecialChar
highlight default link bideBrace SpecialChar
highlight default link bideDelimiter Special
highlight default link bideComment Comment

let b:current_syntax = "bide"
