//! The kinds of token and of node in the lossless tree.

macro_rules! kinds {
    (
        keywords { $($keyword:ident $word:literal,)* }
        symbols { $($symbol:ident $text:literal,)* }
        others { $($(#[$doc:meta])* $other:ident,)* }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Kind { $($keyword,)* $($symbol,)* $($(#[$doc])* $other,)* }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$keyword,)* $(Kind::$symbol,)* $(Kind::$other,)*];

            pub(crate) fn of_word(word: &str) -> Kind {
                match word {
                    $($word => Kind::$keyword,)*
                    "_" => Kind::Underscore,
                    _ => Kind::Ident,
                }
            }

            /// Whether this is a reserved word.
            pub fn is_keyword(self) -> bool {
                matches!(self, $(Kind::$keyword)|*)
            }

            /// The spelling of a reserved word or a symbol; empty for any other kind.
            pub fn text(self) -> &'static str {
                match self {
                    $(Kind::$keyword => $word,)*
                    $(Kind::$symbol => $text,)*
                    _ => "",
                }
            }
        }
    };
}

kinds! {
    keywords {
        Async "async", Await "await", Blocking "blocking", Break "break", Catch "catch", Continue "continue",
        Defer "defer", Else "else", Enum "enum", False "false", Finally "finally", Fn "fn", For "for", If "if",
        Impl "impl", In "in", Let "let", Loop "loop", Match "match", Mut "mut", NoSuspend "nosuspend", Pub "pub",
        Resume "resume", Return "return", Select "select", Shield "shield", Spawn "spawn", Struct "struct",
        Suspend "suspend", Throw "throw", Trait "trait", True "true", Try "try", Unsafe "unsafe", Var "var",
        While "while", Yield "yield",
    }
    symbols {
        LParen "(", RParen ")", LBracket "[", RBracket "]", LBrace "{", RBrace "}", Comma ",", Semicolon ";",
        Colon ":", ColonColon "::", Dot ".", DotDot "..", DotDotEq "..=", Arrow "->", FatArrow "=>", At "@",
        Ellipsis "...", QuestionDot "?.",
        Underscore "_", Question "?", QuestionQuestion "??", Bang "!", Plus "+", Minus "-", Star "*", Slash "/",
        Percent "%", Amp "&", Pipe "|", Caret "^", Shl "<<", Shr ">>", AmpAmp "&&", PipePipe "||", EqEq "==",
        BangEq "!=", Lt "<", Le "<=", Gt ">", Ge ">=", Eq "=", PlusEq "+=", MinusEq "-=", StarEq "*=", SlashEq "/=",
        PercentEq "%=", AmpEq "&=", PipeEq "|=", CaretEq "^=", ShlEq "<<=", ShrEq ">>=",
    }
    others {
        Ident,
        /// A word such as `test` or `once` in the place where it is special.
        Contextual,
        Int, Float, Char, Byte, Str, RawStr, ByteStr, RawByteStr,
        /// `"text{`
        FormatStart,
        /// `}text{`
        FormatMiddle,
        /// `}text"`
        FormatEnd,
        /// `:>8`
        FormatSpec,
        /// Text that the lexer has reported.
        Invalid,
        /// Includes a leading byte order mark.
        Whitespace,
        Comment, DocComment, Eof,

        File, UnsafeCore, Import, Global, Function, StructItem, EnumItem, TraitItem, ImplItem, Alias, Test, Attribute,
        Generics, Generic, Params, Param, Fields, Field, Variants, Variant, Methods, Path, TypeArgs, PathType,
        TupleType, OptionType, FunctionType, FrameType, InferType, Block, LetStmt, DeferStmt, Literal, Format, NameExpr,
        ParenExpr, TupleExpr, ListExpr, StructExpr, FieldValues, FieldValue, Closure, ClosureParams, FieldExpr,
        IndexExpr, CallExpr, Args, Arg, PrefixExpr, BinaryExpr, RangeExpr, AssignExpr, IfExpr, LetCondition, MatchExpr,
        Arms, Arm, LoopExpr, WhileExpr, ForExpr, JumpExpr, TryExpr, CatchClause, YieldExpr, SelectExpr, SelectArm,
        KeywordBlockExpr, FrameExpr, WildPattern, PathPattern, LiteralPattern, RangePattern, TuplePattern,
        VariantPattern, StructPattern, FieldPattern, RestPattern, OrPattern, ListPattern, DynType, MapEntry,
        Selection, Throws,
        /// Tokens that the parser has reported or skipped.
        Error,
    }
}

impl Kind {
    /// The token that closes this one, if it opens anything.
    pub fn closer(self) -> Option<Kind> {
        match self {
            Kind::LParen => Some(Kind::RParen),
            Kind::LBracket => Some(Kind::RBracket),
            Kind::LBrace => Some(Kind::RBrace),
            Kind::FormatStart => Some(Kind::FormatEnd),
            _ => None,
        }
    }

    pub fn is_closer(self) -> bool {
        matches!(self, Kind::RParen | Kind::RBracket | Kind::RBrace | Kind::FormatEnd)
    }
}
