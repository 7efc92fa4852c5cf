//! The program as written, as plain owned data.
//!
//! An `Error` node has already been reported, and should silence whatever would follow from it. `self` and `Self` are
//! ordinary names here. The contents of `x[…]` are always expressions: see [`ExprKind::Index`].

use crate::Span;

/// Cheap to clone, and dereferences to `str`.
pub type Name = smol_str::SmolStr;

/// The name is empty where the source lacks one; that has been reported.
#[derive(Clone, Debug)]
pub struct Ident {
    pub name: Name,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct File {
    /// The doc comment of the whole module.
    pub doc: String,
    /// The line `unsafe core`, with which a file of the library's unsafe core begins.
    pub unsafe_core: Option<Span>,
    pub items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub header: Header,
    pub kind: ItemKind,
    pub span: Span,
}

/// What may stand before an item, a method or a field.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The `///` lines without their markers, joined by newlines.
    pub doc: String,
    pub attributes: Vec<Attribute>,
    pub public: bool,
}

/// `@name`, or `@name(…)` with arguments.
#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Ident,
    pub arguments: Vec<AttributeArgument>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum AttributeArgument {
    Text(String),
    /// A bare word such as `strict` arrives as a type too.
    Type(Type),
    /// `name = "text"`.
    Named(Ident, String),
}

#[derive(Clone, Debug)]
pub enum ItemKind {
    Import(Import),
    Global(Global),
    /// `extern "C" let name: Type`.
    CVariable(CVariable),
    Function(Function),
    Struct(Struct),
    Enum(Enum),
    Trait(Trait),
    Impl(Impl),
    Alias(Alias),
    Test(Test),
    Error,
}

/// `import a.b`, `import a.b as c` or `import a.b.{C, D}`. The path is that of the module, and is never empty.
#[derive(Clone, Debug)]
pub struct Import {
    pub path: Vec<Ident>,
    pub alias: Option<Ident>,
    /// The names in braces. If there are any, the module's own name does not come into scope.
    pub selected: Vec<Selected>,
}

/// `C` or `C as D`, in the braces of an import.
#[derive(Clone, Debug)]
pub struct Selected {
    pub name: Ident,
    pub alias: Option<Ident>,
}

#[derive(Clone, Debug)]
pub struct Global {
    pub name: Ident,
    pub ty: Option<Type>,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct CVariable {
    pub name: Ident,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Ident,
    pub modifiers: Modifiers,
    pub generics: Vec<Generic>,
    pub receiver: Option<Receiver>,
    /// Those after the receiver.
    pub params: Vec<Param>,
    /// The `...` that ends the parameters of a variadic C function.
    pub ellipsis: Option<Span>,
    pub result: Option<Type>,
    /// The types after `throws`.
    pub throws: Vec<Type>,
    /// The parser lets any function go without one.
    pub body: Option<Block>,
}

/// Where each word before `fn` is written, if it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Modifiers {
    pub export: Option<Span>,
    /// `extern "C"`.
    pub extern_c: Option<Span>,
    pub nosuspend: Option<Span>,
    pub nothrow: Option<Span>,
}

/// `T` or `T: A + B`.
#[derive(Clone, Debug)]
pub struct Generic {
    pub name: Ident,
    pub bounds: Vec<Path>,
}

/// How a parameter is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Read,
    Mut,
    Own,
    Once,
}

impl Mode {
    /// The word before a parameter, with its space.
    pub fn prefix(self) -> &'static str {
        match self {
            Mode::Read => "",
            Mode::Mut => "mut ",
            Mode::Own => "own ",
            Mode::Once => "once ",
        }
    }
}

/// `self`, `mut self` or `own self`. The span is that of the word `self`.
#[derive(Clone, Copy, Debug)]
pub struct Receiver {
    pub mode: Mode,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Param {
    pub mode: Mode,
    /// May be `_`.
    pub name: Ident,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Struct {
    pub export: Option<Span>,
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub header: Header,
    pub name: Ident,
    pub ty: Type,
    /// The expression after `=`, as the tail of a block.
    pub default: Option<Block>,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub name: Ident,
    pub generics: Vec<Generic>,
    /// The `u8` of `enum Kind: u8`.
    pub number_type: Option<Type>,
    pub variants: Vec<Variant>,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub header: Header,
    pub name: Ident,
    pub fields: VariantFields,
    /// The integer after `=`.
    pub number: Option<(i128, Span)>,
}

#[derive(Clone, Debug)]
pub enum VariantFields {
    Unit,
    Tuple(Vec<Type>),
    Named(Vec<Field>),
}

#[derive(Clone, Debug)]
pub struct Trait {
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub supertraits: Vec<Path>,
    pub methods: Vec<Method>,
}

/// `impl[generics] ty { … }` or `impl[generics] of_trait for ty { … }`.
#[derive(Clone, Debug)]
pub struct Impl {
    pub generics: Vec<Generic>,
    pub of_trait: Option<Path>,
    pub ty: Type,
    pub methods: Vec<Method>,
}

#[derive(Clone, Debug)]
pub struct Method {
    pub header: Header,
    pub function: Function,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Alias {
    pub name: Ident,
    pub generics: Vec<Generic>,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    pub name_span: Span,
    pub body: Block,
}

/// `a`, `a.B`, `a.B[T]` or `B[T].C`: at least one name, and at most one list of type arguments.
#[derive(Clone, Debug)]
pub struct Path {
    pub names: Vec<Ident>,
    pub args: Vec<Type>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TypeKind {
    /// Also `int`, `void`, `never` and `Self`.
    Path(Path),
    /// `()` is the empty one. `(T)` is `T`.
    Tuple(Vec<Type>),
    Option(Box<Type>),
    Function {
        modifiers: Box<Modifiers>,
        params: Vec<(Mode, Type)>,
        result: Option<Box<Type>>,
    },
    /// `dyn Trait`.
    Dyn(Path),
    /// `@Frame(f)`.
    Frame(Path),
    /// `_`.
    Infer,
    Error,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub stmts: Vec<Stmt>,
    /// The last statement, if it is an expression, whether a `;`, a newline or nothing follows it.
    pub tail: Option<Box<Expr>>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    /// `let`, or if `mutable`, `var`.
    Let {
        mutable: bool,
        pattern: Box<Pattern>,
        ty: Option<Box<Type>>,
        value: Expr,
    },
    Defer(Block),
    Expr(Expr),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Literal),
    /// A string with at least one `{…}`.
    Format(Vec<FormatPart>),
    Name(Name),
    Paren(Box<Expr>),
    /// `()` is the empty one.
    Tuple(Vec<Expr>),
    List(Vec<Expr>),
    /// `[key: value]`, or `[:]`.
    Map(Vec<(Expr, Expr)>),
    /// The shorthand `P { x }` arrives as `P { x: x }`.
    Struct {
        path: Path,
        fields: Vec<(Ident, Expr)>,
        /// The value after `..`.
        base: Option<Box<Expr>>,
    },
    Closure(Box<Closure>),

    /// `base.name`: a field, a method, a variant, or a member of a type or module.
    Field {
        base: Box<Expr>,
        name: Ident,
    },
    /// `option?.a.b()`. The chain starts from `Present`, which stands for the value in the option.
    OptionalChain {
        option: Box<Expr>,
        chain: Box<Expr>,
    },
    Present,
    /// `base.0`.
    TupleField {
        base: Box<Expr>,
        index: u32,
        index_span: Span,
    },
    /// `base[args]`: an index, a slice (one `Range`), or type arguments, which [`Expr::to_type`] reads. Never empty.
    Index {
        base: Box<Expr>,
        args: Vec<Expr>,
    },
    /// Within the `args` of an `Index`, what can only be a type: `T?`, `fn(A) -> R`, `@Frame(f)`, `_`.
    Type(Box<Type>),
    /// A method call has a `Field` as its callee, or with type arguments, an `Index` of one.
    Call {
        callee: Box<Expr>,
        args: Vec<Arg>,
    },

    Unary(UnaryOp, Box<Expr>),
    Binary {
        op: BinaryOp,
        op_span: Span,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    /// `place = value` or `place op= value`.
    Assign {
        op: Option<BinaryOp>,
        op_span: Span,
        place: Box<Expr>,
        value: Box<Expr>,
    },

    Block(Block),
    /// `otherwise` is a `Block` or an `If`.
    If {
        condition: Box<Condition>,
        then: Block,
        otherwise: Option<Box<Expr>>,
    },
    Match {
        mutable: bool,
        subject: Box<Expr>,
        arms: Vec<Arm>,
    },
    Loop {
        label: Option<Ident>,
        body: Block,
    },
    While {
        label: Option<Ident>,
        condition: Box<Condition>,
        body: Block,
    },
    For(Box<For>),
    /// In `break x`, `x` is the label if an enclosing loop has that label, and otherwise the value.
    Break {
        label: Option<Ident>,
        value: Option<Box<Expr>>,
    },
    Continue {
        label: Option<Ident>,
    },
    Return(Option<Box<Expr>>),
    Throw(Box<Expr>),
    Try(Box<Try>),

    Yield(Option<Box<Expr>>),
    YieldReturn,
    YieldForeach(Box<Expr>),
    InitYield,

    /// The operand is a `Call`, a `Block` or an `Error`.
    Async(Box<Expr>),
    /// The operand is a `Call`, a `Block` or an `Error`.
    Spawn(Box<Expr>),
    Await(Box<Expr>),
    Resume(Box<Expr>),
    NoSuspend(Box<Expr>),
    Select {
        arms: Vec<SelectArm>,
        otherwise: Option<Box<Expr>>,
    },
    /// A bare `suspend` has an empty block.
    Suspend(Block),
    Shield(Block),
    Blocking(Block),
    Unsafe(Block),
    /// `@frame()`.
    CurrentFrame,

    Error,
}

/// A number is never negative: `-1` is a `Unary`.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// At most `u64::MAX`.
    Int(u64),
    Float(f64),
    Bool(bool),
    Char(char),
    /// `b'x'`.
    Byte(u8),
    Str(String),
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug)]
pub enum FormatPart {
    Text(String),
    Value { value: Expr, spec: Option<FormatSpec> },
}

/// `[[fill]align][+][#][0][width][.precision][x|X|b|o|e|?]`.
#[derive(Clone, Copy, Debug)]
pub struct FormatSpec {
    /// A space unless it is written.
    pub fill: char,
    pub align: Option<Align>,
    pub plus: bool,
    pub alternate: bool,
    pub zero: bool,
    pub width: Option<u16>,
    pub precision: Option<u16>,
    /// One of `x X b o e ?`.
    pub style: Option<char>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Align {
    Left,
    Center,
    Right,
}

/// `value` or `mut value`.
#[derive(Clone, Debug)]
pub struct Arg {
    pub mutable: bool,
    pub value: Expr,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Closure {
    pub params: Vec<ClosureParam>,
    pub result: Option<Type>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct ClosureParam {
    pub mode: Mode,
    pub pattern: Pattern,
    pub ty: Option<Type>,
}

#[derive(Clone, Debug)]
pub enum Condition {
    Expr(Expr),
    /// `let pattern = value`, or if `mutable`, `let pattern = mut value`.
    Let {
        pattern: Pattern,
        mutable: bool,
        value: Expr,
    },
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct For {
    pub label: Option<Ident>,
    pub pattern: Pattern,
    /// `for x in mut source`.
    pub mutable: bool,
    pub source: Expr,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct Try {
    pub body: Block,
    pub catches: Vec<Catch>,
    pub finally: Option<Block>,
}

/// `catch e: T { }`, `catch e: A | B { }`, `catch e { }` or `catch { }`. There is no binding for `_`.
#[derive(Clone, Debug)]
pub struct Catch {
    pub binding: Option<Ident>,
    pub types: Vec<Type>,
    pub body: Block,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct SelectArm {
    pub pattern: Option<Pattern>,
    /// A `Call`, an `Await` or an `Error`.
    pub operation: Expr,
    pub guard: Option<Expr>,
    pub body: Expr,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Wild,
    /// One name: a new variable, or something in scope such as `None`.
    Name(Ident),
    /// More than one name: `Tree.Leaf`, `int.MAX`.
    Path(Path),
    /// A `Literal`, or a `Unary` minus of one.
    Literal(Box<Expr>),
    /// Each end is as in `Literal`, or a `Name` or `Field` such as `int.MAX`.
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    /// `()` is the empty one. `(p)` is `p`.
    Tuple(Vec<Pattern>),
    /// `Some(x)`, `Tree.Node(a, _, b)`.
    Variant {
        path: Path,
        fields: Vec<Pattern>,
    },
    /// The shorthand `P { x }` arrives as `P { x: x }`. `rest` says that it ends in `..`.
    Struct {
        path: Path,
        fields: Vec<(Ident, Pattern)>,
        rest: bool,
    },
    List(Vec<Pattern>),
    /// `..`, or in a `List` also `..name`: only directly in a `Tuple`, `Variant` or `List`, and at most once.
    Rest(Option<Ident>),
    Or(Vec<Pattern>),
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Neg,
    /// `!`, on `bool` or the bits of an integer.
    Not,
    Deref,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
    /// `??`, which groups to the right.
    Coalesce,
}

impl ItemKind {
    /// The named fields of a struct, or of all the variants of an enum.
    pub fn named_fields(&self) -> Vec<&Field> {
        match self {
            ItemKind::Struct(it) => it.fields.iter().collect(),
            ItemKind::Enum(it) => {
                let named = it.variants.iter().filter_map(|variant| match &variant.fields {
                    VariantFields::Named(fields) => Some(fields),
                    _ => None,
                });
                named.flatten().collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Expr {
    /// This expression read as a type, if it has the shape of one. Takes time in proportion to its size.
    pub fn to_type(&self) -> Option<Type> {
        let kind = match &self.kind {
            ExprKind::Type(ty) => return Some((**ty).clone()),
            ExprKind::Paren(inner) => return inner.to_type(),
            ExprKind::Tuple(parts) => TypeKind::Tuple(parts.iter().map(Expr::to_type).collect::<Option<_>>()?),
            ExprKind::Error => TypeKind::Error,
            _ => TypeKind::Path(self.to_path()?),
        };
        Some(Type { kind, span: self.span })
    }

    /// This expression read as a path, if it has the shape of one.
    pub fn to_path(&self) -> Option<Path> {
        let mut path = match &self.kind {
            ExprKind::Name(name) => {
                Path { names: vec![Ident { name: name.clone(), span: self.span }], args: Vec::new(), span: self.span }
            }
            ExprKind::Field { base, name } => {
                let mut path = base.to_path()?;
                path.names.push(name.clone());
                path
            }
            ExprKind::Index { base, args } => {
                let mut path = base.to_path().filter(|path| path.args.is_empty())?;
                path.args = args.iter().map(Expr::to_type).collect::<Option<_>>()?;
                path
            }
            _ => return None,
        };
        path.span = self.span;
        Some(path)
    }
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Sub => "-",
            Self::Mul => "*",
            Self::Div => "/",
            Self::Rem => "%",
            Self::BitAnd => "&",
            Self::BitOr => "|",
            Self::BitXor => "^",
            Self::Shl => "<<",
            Self::Shr => ">>",
            Self::Eq => "==",
            Self::Ne => "!=",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
            Self::And => "&&",
            Self::Or => "||",
            Self::Coalesce => "??",
        }
    }
}
