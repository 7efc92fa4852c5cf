//! Types, paths, generic parameters and the modes of parameters.

use super::{Mark, Parser};
use crate::ast::*;
use crate::{Diagnostic, Help, Kind};

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Type {
        self.nested(|parser| {
            parser.chain(|parser| {
                parser.type_prefix_habits();
                let mark = parser.mark();
                let ty = parser.plain_type();
                parser.options(mark, ty)
            })
        })
    }

    /// Wraps `ty`, which starts at `mark`, once for each `?` after it.
    pub(super) fn options(&mut self, mark: Mark, mut ty: Type) -> Type {
        while self.continues_with(Kind::Question) || self.continues_with(Kind::QuestionQuestion) {
            let marks = self.bump();
            let whole = self.finish(mark, Kind::OptionType);
            for end in marks.start + 1..=marks.end {
                ty = Type { kind: TypeKind::Option(Box::new(ty)), span: crate::Span { end, ..whole } };
                self.link();
            }
        }
        ty
    }

    fn plain_type(&mut self) -> Type {
        let mark = self.mark();
        let (node, kind) = match self.token.kind {
            _ if self.at_function_type() => (Kind::FunctionType, self.function_type()),
            _ if self.at_dyn() => {
                self.bump_as(Kind::Contextual);
                let path = self.path(true);
                if self.continues_with(Kind::Plus) {
                    let error = Diagnostic::error(self.here(), "a `dyn` has one trait");
                    self.fail(error.help("declare a trait that requires both: `trait Both: A + B {}`"));
                }
                (Kind::DynType, TypeKind::Dyn(path))
            }
            Kind::Ident => (Kind::PathType, TypeKind::Path(self.path(true))),
            Kind::LParen => {
                let mut parts = self.list(Kind::LParen, Self::ty);
                let kind =
                    if self.is_parenthesised(parts.len()) { parts.remove(0).kind } else { TypeKind::Tuple(parts) };
                (Kind::TupleType, kind)
            }
            Kind::At if self.text_of(self.ahead(1)) == "Frame" => {
                self.bump();
                self.bump_as(Kind::Contextual);
                let function = self.sole_argument("`@Frame`", |parser| parser.path(true));
                (Kind::FrameType, function.map_or(TypeKind::Error, TypeKind::Frame))
            }
            Kind::Underscore => {
                self.bump();
                (Kind::InferType, TypeKind::Infer)
            }
            _ => {
                self.not_a_type();
                (Kind::Error, TypeKind::Error)
            }
        };
        Type { kind, span: self.finish(mark, node) }
    }

    pub(super) fn at_dyn(&self) -> bool {
        self.at_word("dyn") && self.ahead(1).kind == Kind::Ident && !self.ahead(1).breaks
    }

    /// Whether `fn(` comes next, after any of the words that may stand before it.
    pub(super) fn at_function_type(&self) -> bool {
        let is_modifier = |ahead: usize| {
            let token = self.ahead(ahead);
            matches!(self.text_of(token), "nosuspend" | "nothrow" | "extern" | "\"C\"") && !self.ahead(ahead + 1).breaks
        };
        let keyword = (0..4).take_while(|&ahead| is_modifier(ahead)).count();
        self.ahead(keyword).kind == Kind::Fn && self.ahead(keyword + 1).kind != Kind::Ident
    }

    fn function_type(&mut self) -> TypeKind {
        let modifiers = Box::new(self.modifiers());
        self.expect(Kind::Fn);
        let params = self.list(Kind::LParen, Self::function_type_param);
        TypeKind::Function { modifiers, params, result: self.result_type().map(Box::new) }
    }

    /// Whether the `count` elements just read in parentheses are one thing, not a tuple.
    pub(super) fn is_parenthesised(&self, count: usize) -> bool {
        count == 1 && self.tokens[self.position.saturating_sub(2)].kind != Kind::Comma
    }

    fn function_type_param(&mut self) -> (Mode, Type) {
        let mode = self.mode();
        if self.at(Kind::Ident) && self.ahead(1).kind == Kind::Colon {
            let name = self.bump();
            self.bump();
            let help = Help::replace("write only the type: `fn(int)`", name.until(self.here()), "");
            self.mistake(name, "the parameters of a function type have no names", help);
        }
        (mode, self.ty())
    }

    /// Outside a type, `<` is left alone.
    pub(super) fn path(&mut self, in_type: bool) -> Path {
        let mark = self.mark();
        let (mut names, mut args) = (vec![self.name("a name")], Vec::new());
        loop {
            if args.is_empty() && self.continues_with(Kind::LBracket) {
                args = self.type_args();
            } else if in_type && args.is_empty() && self.continues_with(Kind::Lt) {
                args = self.angle_list(Self::ty);
            }
            if self.recovering || !self.eat_dot() {
                return Path { names, args, span: self.finish(mark, Kind::Path) };
            }
            names.push(self.member_name("a name"));
        }
    }

    fn type_args(&mut self) -> Vec<Type> {
        let mark = self.mark();
        let args = self.list(Kind::LBracket, Self::ty);
        let span = self.finish(mark, Kind::TypeArgs);
        if args.is_empty() {
            self.mistake(span, "expected a type between the brackets", self.empty_brackets_help());
        }
        args
    }

    pub(super) fn generics(&mut self) -> Vec<Generic> {
        let mark = self.mark();
        let generics = match self.token.kind {
            Kind::LBracket => self.list(Kind::LBracket, Self::generic),
            Kind::Lt => self.angle_list(Self::generic),
            _ => Vec::new(),
        };
        self.finish(mark, Kind::Generics);
        generics
    }

    fn generic(&mut self) -> Generic {
        let mark = self.mark();
        let generic = Generic { name: self.name("a type parameter"), bounds: self.bounds() };
        self.finish(mark, Kind::Generic);
        generic
    }

    /// An optional `: A + B`.
    pub(super) fn bounds(&mut self) -> Vec<Path> {
        let mut bounds = Vec::new();
        while self.eat(if bounds.is_empty() { Kind::Colon } else { Kind::Plus }) {
            bounds.push(self.path(true));
        }
        bounds
    }

    pub(super) fn mode(&mut self) -> Mode {
        use Kind::*;
        self.reference_habit();
        if self.eat(Mut) {
            return Mode::Mut;
        }
        let mode = match self.text_of(self.token) {
            "own" => Mode::Own,
            "once" => Mode::Once,
            _ => return Mode::Read,
        };
        let next = self.ahead(1);
        // `own[T]` would be a type of that name.
        let is_list_pattern = next.kind == LBracket && next.start > self.token.end;
        if !matches!(next.kind, Ident | Underscore | LParen | Fn | NoSuspend | At) && !is_list_pattern {
            return Mode::Read;
        }
        self.bump_as(Contextual);
        mode
    }

    /// An optional `-> T`.
    pub(super) fn result_type(&mut self) -> Option<Type> {
        self.eat(Kind::Arrow).then(|| self.ty())
    }

    /// An optional `: T`.
    pub(super) fn annotation(&mut self) -> Option<Type> {
        self.eat(Kind::Colon).then(|| self.ty())
    }

    pub(super) fn required_annotation(&mut self, of: &Ident) -> Type {
        self.annotation().unwrap_or_else(|| {
            let error = Diagnostic::error(of.span, format!("expected `:` and a type after `{}`", of.name));
            self.fail(error.help(self.annotation_help(of)));
            Type { kind: TypeKind::Error, span: of.span }
        })
    }
}
