" Neovim reads no TextMate grammar, so this is a plainer one.

syntax keyword bideKeyword async await blocking break catch continue defer else enum finally fn for if impl in let loop
syntax keyword bideKeyword match mut nosuspend pub resume return select shield spawn struct suspend throw trait try
syntax keyword bideKeyword unsafe var while yield
syntax match bideKeyword /\v<(dyn|export|extern|foreach|import|init|nothrow|once|own|test|throws|type)\ze\s+[[:keyword:]"]/
syntax keyword bideConstant true false None self
syntax keyword bideType int i8 i16 i32 i64 u8 u16 u32 u64 float f32 f64 bool char str void never
syntax match bideType /\<\u\k*/
syntax match bideNumber /\v<\d\w*(\.\d\w*)?/
syntax match bideString /\vb?'([^'\\]|\\.[^']*)'/
syntax region bideString start=/b\?"/ skip=/\\./ end=/"/
syntax region bideString start=/\<b\?r\z(#*\)"/ end=/"\z1/
syntax match bideComment "//.*"

highlight default link bideKeyword Keyword
highlight default link bideConstant Constant
highlight default link bideType Type
highlight default link bideNumber Number
highlight default link bideString String
highlight default link bideComment Comment

let b:current_syntax = "bide"
