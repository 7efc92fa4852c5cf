//! Items and their members.

use super::{Mark, Parser};
use crate::ast::*;
use crate::{Diagnostic, Help, Kind, Span};

impl Parser<'_> {
    pub(super) fn file(&mut self) -> File {
        let (unsafe_core, mut items) = (self.unsafe_core(), Vec::new());
        loop {
            while self.eat(Kind::Semicolon) {}
            if self.at(Kind::Eof) {
                let lines = module_comment(self.text).lines().map(comment_text);
                return File { doc: lines.collect::<Vec<_>>().join("\n"), unsafe_core, items };
            }
            let (mark, errors) = (self.mark(), self.diagnostics.len());
            self.recovering = false;
            items.push(self.item());
            let is_ended = self.token.breaks || self.at(Kind::Semicolon) || self.at(Kind::Eof);
            if !is_ended && self.previous().kind != Kind::RBrace {
                self.missing_separator(Kind::LBrace, Kind::Semicolon);
            }
            if self.recovering {
                self.skip_until(|parser| parser.mark() != mark && parser.token.breaks && parser.at_item());
            }
            self.blame_brackets(mark, errors);
        }
    }

    fn unsafe_core(&mut self) -> Option<Span> {
        let mark = self.mark();
        (self.at(Kind::Unsafe) && self.text_of(self.ahead(1)) == "core").then(|| {
            self.bump();
            self.bump_as(Kind::Contextual);
            self.finish(mark, Kind::UnsafeCore)
        })
    }

    /// Takes back the errors of an item whose brackets had to be guessed, since the guess may have caused them.
    fn blame_brackets(&mut self, item: Mark, errors: usize) {
        let span = self.span_from(item);
        let next = self.repairs.partition_point(|&at| at < span.start);
        if !self.stopped && self.repairs.get(next).is_some_and(|&at| at < span.end) {
            self.diagnostics.truncate(errors);
        }
    }

    pub(super) fn at_item(&self) -> bool {
        use Kind::*;
        let next = self.ahead(1);
        match self.token.kind {
            Fn | Struct | Enum | Trait | Impl | Pub | At | Let | Var => true,
            NoSuspend | Async | Unsafe => next.kind == Fn,
            Ident if !next.breaks => match self.text_of(self.token) {
                "import" | "type" => next.kind == Ident,
                "test" | "extern" => next.kind == Str,
                "export" | "nothrow" => matches!(next.kind, Fn | NoSuspend | Struct | Ident),
                _ => self.foreign_item_word().is_some(),
            },
            _ => false,
        }
    }

    pub(super) fn item(&mut self) -> Item {
        let mark = self.mark();
        let header = self.header();
        let export =
            (self.at_word("export") && self.ahead(1).kind == Kind::Struct).then(|| self.bump_as(Kind::Contextual));
        let word = if self.at(Kind::Ident) { self.text_of(self.token) } else { "" };
        let (node, kind) = match (self.item_keyword(), word) {
            (Kind::Struct, _) => (Kind::StructItem, ItemKind::Struct(self.struct_item(export))),
            (Kind::Enum, _) => (Kind::EnumItem, ItemKind::Enum(self.enum_item())),
            (Kind::Trait, _) => (Kind::TraitItem, ItemKind::Trait(self.trait_item())),
            (Kind::Impl, _) => (Kind::ImplItem, ItemKind::Impl(self.impl_item())),
            (Kind::Let | Kind::Var, _) => (Kind::Global, self.global()),
            (Kind::Import, _) | (_, "import") => (Kind::Import, self.import()),
            (_, "type") => (Kind::Alias, ItemKind::Alias(self.alias())),
            (_, "test") if self.ahead(1).kind != Kind::LParen => (Kind::Test, self.test()),
            (_, "extern") if self.ahead(2).kind == Kind::Let => (Kind::Global, ItemKind::CVariable(self.c_variable())),
            _ if self.at_function() => (Kind::Function, ItemKind::Function(self.function(false, header.public))),
            _ => {
                self.not_an_item(mark);
                (Kind::Error, ItemKind::Error)
            }
        };
        Item { header, kind, span: self.finish(mark, node) }
    }

    /// The doc comments and attributes before a declaration.
    fn annotations(&mut self) -> Header {
        let mut header = Header::default();
        self.doc(&mut header.doc);
        while self.at(Kind::At) {
            header.attributes.push(self.attribute());
            self.doc(&mut header.doc);
        }
        header
    }

    fn header(&mut self) -> Header {
        let mut header = self.annotations();
        self.foreign_prefixes();
        // A field may itself be called `pub`.
        header.public = self.ahead(1).kind != Kind::Colon && self.eat(Kind::Pub);
        if header.public && self.at(Kind::LParen) {
            let mark = self.mark();
            self.skip_group();
            let span = self.finish(mark, Kind::Error);
            let help = Help::replace("write `pub`, or leave it out to keep this within the file", span, "");
            self.mistake(span, "`pub` takes no argument", help);
        }
        header
    }

    /// Adds the doc comments between the previous token and this one.
    fn doc(&self, doc: &mut String) {
        let start = if self.position == 0 { 0 } else { self.previous().end as usize };
        let gap = self.text[start..self.token.start as usize].trim_start_matches('\u{feff}');
        let gap = if self.position == 0 { &gap[module_comment(self.text).len()..] } else { gap };
        // A comment on the previous token's line is about that token.
        for line in gap.lines().skip(usize::from(self.position > 0)) {
            let line = line.trim_ascii_start();
            if is_doc_comment(line) {
                if !doc.is_empty() {
                    doc.push('\n');
                }
                doc.push_str(comment_text(line));
            }
        }
    }

    fn attribute(&mut self) -> Attribute {
        let mark = self.mark();
        self.bump();
        let name = self.member_name("the name of an attribute");
        let has_arguments = self.continues_with(Kind::LParen);
        let arguments = if has_arguments { self.list(Kind::LParen, Self::attribute_argument) } else { Vec::new() };
        Attribute { name, arguments, span: self.finish(mark, Kind::Attribute) }
    }

    fn attribute_argument(&mut self) -> AttributeArgument {
        let is_text = |kind| matches!(kind, Kind::Str | Kind::RawStr);
        if is_text(self.token.kind) {
            return AttributeArgument::Text(self.plain_string());
        }
        if self.token.kind == Kind::FormatStart {
            self.fail(self.expectation("plain text in quotes").help("write `{{` and `}}` for braces"));
        }
        if self.ahead(1).kind != Kind::Eq {
            return AttributeArgument::Type(self.ty());
        }
        let (mark, name) = (self.mark(), self.name("a name"));
        self.eat(Kind::Eq);
        let has_text = is_text(self.token.kind);
        if !has_text {
            self.expected("plain text in quotes");
        }
        let text = if has_text { self.plain_string() } else { String::new() };
        self.finish(mark, Kind::Arg);
        AttributeArgument::Named(name, text)
    }

    pub(super) fn sole_argument<T>(&mut self, of: &str, argument: impl FnMut(&mut Self) -> T) -> Option<T> {
        let mark = self.mark();
        let arguments = self.list(Kind::LParen, argument);
        if arguments.len() != 1 {
            self.report(Diagnostic::error(self.span_from(mark), format!("{of} takes one argument")));
        }
        arguments.into_iter().next()
    }

    fn import(&mut self) -> ItemKind {
        self.bump_as(Kind::Contextual);
        if !self.at(Kind::Ident) {
            self.fail(self.expectation("the name of a module").help("write `import shapes` or `import std.os`"));
            return ItemKind::Error;
        }
        let (mut path, mut selected) = (vec![self.take_name()], Vec::new());
        while !self.recovering && selected.is_empty() && self.eat_dot() {
            match self.token.kind {
                Kind::LBrace => selected = self.selection(),
                Kind::Star => {
                    let error = Diagnostic::error(self.here(), "an import cannot take every name with `*`");
                    self.fail(error.help("list the names, as in `import model.{Event, State}`"));
                }
                _ => path.push(self.name("the name of a module")),
            }
        }
        let alias = if selected.is_empty() { self.renaming("a name for the module") } else { None };
        if self.recovering { ItemKind::Error } else { ItemKind::Import(Import { path, alias, selected }) }
    }

    fn selection(&mut self) -> Vec<Selected> {
        let mark = self.mark();
        let selected = self.list(Kind::LBrace, |parser| {
            let mark = parser.mark();
            let selected = Selected { name: parser.name("a name to import"), alias: parser.renaming("a new name") };
            parser.finish(mark, Kind::Arg);
            selected
        });
        let span = self.finish(mark, Kind::Selection);
        if selected.is_empty() {
            self.fail(Diagnostic::error(span, "this import names nothing").help("list the names in the braces"));
        }
        selected
    }

    /// An optional `as name`.
    fn renaming(&mut self, what: &str) -> Option<Ident> {
        (self.at_word("as") && !self.token.breaks).then(|| {
            self.bump_as(Kind::Contextual);
            self.name(what)
        })
    }

    fn c_variable(&mut self) -> CVariable {
        self.extern_c();
        self.expect(Kind::Let);
        let name = self.name("the name of a C variable");
        CVariable { ty: self.required_annotation(&name), name }
    }

    fn global(&mut self) -> ItemKind {
        if self.at(Kind::Var) || self.ahead(1).kind == Kind::Mut {
            let help = "write `let`; for shared state that changes, hold a `Cell`: `let count = Cell.new(0)`";
            self.mistake(self.here(), "a global cannot be a `var`", help);
        }
        self.bump();
        self.eat(Kind::Mut);
        let name = self.name("a name for the global");
        let ty = self.annotation();
        ItemKind::Global(Global { name, ty, value: self.initialiser() })
    }

    fn alias(&mut self) -> Alias {
        let mark = self.mark();
        self.bump_as(Kind::Contextual);
        let name = self.name("a name for the type");
        let generics = self.generics();
        self.alias_habits(mark, &name);
        self.expect(Kind::Eq);
        Alias { name, generics, ty: self.ty() }
    }

    fn test(&mut self) -> ItemKind {
        self.bump_as(Kind::Contextual);
        if !matches!(self.token.kind, Kind::Str | Kind::RawStr) {
            self.fail(self.expectation("the test's name as plain text").help("write `test \"name\" { … }`"));
            return ItemKind::Error;
        }
        ItemKind::Test(Test { name_span: self.here(), name: self.plain_string(), body: self.block() })
    }

    fn struct_item(&mut self, export: Option<Span>) -> Struct {
        self.bump();
        let name = self.name("a name for the struct");
        let generics = self.generics();
        if !self.at(Kind::LBrace) {
            self.missing_fields(&name);
        }
        Struct { export, name, generics, fields: self.fields() }
    }

    fn fields(&mut self) -> Vec<Field> {
        let mark = self.mark();
        let fields = self.list(Kind::LBrace, Self::field);
        self.finish(mark, Kind::Fields);
        fields
    }

    fn field(&mut self) -> Field {
        let mark = self.mark();
        let header = self.header();
        self.field_habits();
        let name = self.member_name("the name of a field");
        let ty = self.required_annotation(&name);
        let default = self.eat(Kind::Eq).then(|| {
            let value = self.expr();
            Block { stmts: Vec::new(), span: value.span, tail: Some(Box::new(value)) }
        });
        self.finish(mark, Kind::Field);
        Field { header, name, ty, default }
    }

    fn enum_item(&mut self) -> Enum {
        self.bump();
        let name = self.name("a name for the enum");
        let (generics, number_type) = (self.generics(), self.annotation());
        let mark = self.mark();
        let variants = self.list(Kind::LBrace, Self::variant);
        self.finish(mark, Kind::Variants);
        Enum { name, generics, number_type, variants }
    }

    fn variant(&mut self) -> Variant {
        let mark = self.mark();
        let header = self.annotations();
        self.field_habits();
        let name = self.member_name("the name of a variant");
        let fields = if self.continues_with(Kind::LParen) {
            VariantFields::Tuple(self.list(Kind::LParen, Self::ty))
        } else if self.at(Kind::LBrace) {
            VariantFields::Named(self.fields())
        } else {
            VariantFields::Unit
        };
        let number = self.eat(Kind::Eq).then(|| self.variant_number());
        self.finish(mark, Kind::Variant);
        Variant { header, name, fields, number }
    }

    fn variant_number(&mut self) -> (i128, Span) {
        let value = self.expr();
        let (sign, digits) = match &value.kind {
            ExprKind::Unary(UnaryOp::Neg, operand) => (-1, &operand.kind),
            kind => (1, kind),
        };
        let magnitude = match *digits {
            ExprKind::Literal(Literal::Int(number)) => number,
            ExprKind::Literal(Literal::Byte(number)) => number.into(),
            _ => {
                self.mistake(value.span, "a variant's number must be an integer literal", "write one such as `3`");
                0
            }
        };
        (sign * i128::from(magnitude), value.span)
    }

    fn trait_item(&mut self) -> Trait {
        self.bump();
        let name = self.name("a name for the trait");
        Trait { name, generics: self.generics(), supertraits: self.bounds(), methods: self.methods() }
    }

    fn impl_item(&mut self) -> Impl {
        self.bump();
        let generics = self.generics();
        let mut ty = self.ty();
        let mut of_trait = None;
        if self.eat(Kind::For) {
            match std::mem::replace(&mut ty, self.ty()) {
                Type { kind: TypeKind::Path(path), .. } => of_trait = Some(path),
                Type { span, .. } => self.mistake(span, "expected a trait", "write `impl Trait for Type { … }`"),
            }
        }
        self.where_clause();
        Impl { generics, of_trait, ty, methods: self.methods() }
    }

    fn methods(&mut self) -> Vec<Method> {
        let mark = self.mark();
        let methods = self.sequence(Kind::LBrace, Kind::Semicolon, |parser| {
            let method = parser.method();
            let has_body = method.as_ref().is_some_and(|method| method.function.body.is_some());
            (method, has_body)
        });
        self.finish(mark, Kind::Methods);
        methods.into_iter().flatten().collect()
    }

    fn method(&mut self) -> Option<Method> {
        let mark = self.mark();
        let header = self.header();
        if !self.at_function() {
            let message = format!("expected `fn`, found {}", self.describe(self.token));
            let lacks_keyword = self.at(Kind::Ident) && self.ahead(1).kind == Kind::LParen;
            let help = match lacks_keyword {
                true => Help::replace("write `fn` before the name", self.here().before(), "fn "),
                false => "an `impl` or `trait` holds only functions".into(),
            };
            self.fail(Diagnostic::error(self.here(), message).help(help));
            return None;
        }
        let function = self.function(true, header.public);
        Some(Method { header, function, span: self.finish(mark, Kind::Function) })
    }

    fn at_function(&self) -> bool {
        matches!(self.token.kind, Kind::Fn | Kind::NoSuspend | Kind::Async | Kind::Unsafe)
            || ["export", "extern", "nothrow"].iter().any(|word| self.at_word(word))
            || self.foreign_item_word() == Some(Kind::Fn)
    }

    fn function(&mut self, is_method: bool, is_public: bool) -> Function {
        let modifiers = self.modifiers();
        if self.item_keyword() == Kind::Fn {
            self.bump();
        } else {
            self.expected("`fn`");
        }
        let what = "a name for the function";
        let name = if is_method || is_public { self.member_name(what) } else { self.name(what) };
        let generics = self.generics();
        let (receiver, params, ellipsis) = self.params(is_method);
        let (result, throws) = (self.result_type(), self.throws());
        self.signature_habits();
        let body = self.at(Kind::LBrace).then(|| self.block());
        if body.is_none() && !self.token.breaks && !self.at_closer() && !self.at(Kind::Semicolon) {
            self.missing_body();
        }
        Function { name, modifiers, generics, receiver, params, ellipsis, result, throws, body }
    }

    /// An optional `throws A, B`.
    fn throws(&mut self) -> Vec<Type> {
        if !self.at_word("throws") {
            return Vec::new();
        }
        let mark = self.mark();
        let keyword = self.bump_as(Kind::Contextual);
        if self.at(Kind::LBrace) || self.at(Kind::Arrow) {
            let help = "list them after the result, as in `-> int throws Missing`; or remove it, and they are inferred";
            self.mistake(keyword, "`throws` needs the types that may be thrown", help);
            self.result_type();
            return Vec::new();
        }
        let mut types = vec![self.ty()];
        while self.eat(Kind::Comma) {
            types.push(self.ty());
        }
        self.finish(mark, Kind::Throws);
        types
    }

    pub(super) fn modifiers(&mut self) -> Modifiers {
        let mut modifiers = Modifiers::default();
        loop {
            let (slot, span) = match self.text_of(self.token) {
                "nosuspend" => (&mut modifiers.nosuspend, self.bump()),
                "nothrow" => (&mut modifiers.nothrow, self.bump_as(Kind::Contextual)),
                "export" => (&mut modifiers.export, self.bump_as(Kind::Contextual)),
                "extern" => (&mut modifiers.extern_c, self.extern_c()),
                _ if self.foreign_modifier() => continue,
                _ => return modifiers,
            };
            if slot.replace(span).is_some() {
                self.mistake(span, "this word is written twice", self.removal("remove it", span));
            }
        }
    }

    fn extern_c(&mut self) -> Span {
        let mark = self.mark();
        self.bump_as(Kind::Contextual);
        if self.text_of(self.token) != "\"C\"" || self.ahead(1).kind == Kind::LBrace {
            let error = Diagnostic::error(self.here(), "expected `\"C\" fn` after `extern`");
            self.fail(error.help("declare each C function by itself: `extern \"C\" fn getpid() -> i32`"));
        }
        self.eat(Kind::Str);
        self.span_from(mark)
    }

    fn params(&mut self, is_method: bool) -> (Option<Receiver>, Vec<Param>, Option<Span>) {
        let list = self.mark();
        let (mut receiver, mut params, mut ellipsis) = (None, Vec::new(), None);
        self.list(Kind::LParen, |parser| {
            if let Some(span) = ellipsis {
                parser.mistake(span, "`...` must come last", "move it after the other parameters");
            }
            let mark = parser.mark();
            let mode = parser.mode();
            if parser.eat(Kind::Ellipsis) {
                ellipsis = Some(parser.finish(mark, Kind::Param));
            } else if parser.at_word("self") {
                let span = parser.bump();
                parser.check_receiver(span, mode, is_method, receiver.is_none() && params.is_empty());
                receiver = Some(Receiver { mode, span });
                parser.finish(mark, Kind::Param);
            } else {
                let name = if parser.at(Kind::Underscore) { parser.take_name() } else { parser.name("a parameter") };
                let ty = parser.parameter_type(&name, mode);
                params.push(Param { mode, name, ty, span: parser.finish(mark, Kind::Param) });
            }
        });
        self.finish(list, Kind::Params);
        (receiver, params, ellipsis)
    }

    fn check_receiver(&mut self, span: Span, mode: Mode, is_method: bool, is_first: bool) {
        if !is_method {
            self.mistake(span, "only a method takes `self`", "move this function into an `impl`");
        } else if !is_first {
            self.mistake(span, "`self` must be the first parameter", "move it to the front");
        } else if mode == Mode::Once || self.at(Kind::Colon) {
            let error = Diagnostic::error(span, "a receiver is `self`, `mut self` or `own self`");
            self.fail(error.help("write one of those, with no type"));
        }
    }
}

/// The doc comment with which a file begins, if a blank line sets it apart from the first item. Its lines may also begin
/// with `//!`.
fn module_comment(text: &str) -> &str {
    let text = text.trim_start_matches('\u{feff}');
    let is_doc = |line: &&str| line.starts_with("//!") || is_doc_comment(line);
    let (comment, rest) = text.split_at(text.split_inclusive('\n').take_while(is_doc).map(str::len).sum());
    if rest.lines().next().is_none_or(|line| line.trim().is_empty()) { comment } else { "" }
}

fn is_doc_comment(line: &str) -> bool {
    line.starts_with("///") && !line.starts_with("////")
}

/// A line of a doc comment, without its three marks and the space after them.
fn comment_text(line: &str) -> &str {
    line[3..].strip_prefix(' ').unwrap_or(&line[3..])
}
