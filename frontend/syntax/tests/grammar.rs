//! How valid programs group, and what their literals hold.

use bide_syntax::ast::*;
use bide_syntax::{FileId, Kind, Parse, SyntaxNode, parse};

fn valid(text: &str) -> Parse {
    let parse = parse(FileId(0), text);
    assert_eq!(parse.diagnostics, [], "{text}");
    parse
}

/// The text on one line, with `‹›` around each expression or `let` that has more than one token.
fn outline(node: &SyntaxNode) -> String {
    let inner: String = node
        .children_with_tokens()
        .map(|child| child.as_node().map_or_else(|| child.to_string().replace('\n', " "), outline))
        .collect();
    let is_marked =
        format!("{:?}", node.kind()).ends_with("Expr") || matches!(node.kind(), Kind::Closure | Kind::LetStmt);
    if is_marked && node.first_token() != node.last_token() { format!("‹{inner}›") } else { inner }
}

/// Each case is a function body with its expected marks.
fn check_groups(cases: &[&str]) {
    for case in cases {
        let tree = valid(&format!("fn f() {{{}}}", case.replace(['‹', '›'], ""))).tree.syntax();
        assert_eq!(outline(&tree), format!("fn f() {{{}}}", case.replace('\n', " ")));
    }
}

fn expr(text: &str) -> ExprKind {
    match valid(&format!("let X = {text}")).ast.items.remove(0).kind {
        ItemKind::Global(global) => global.value.kind,
        other => panic!("{other:?}"),
    }
}

#[test]
fn precedence() {
    check_groups(&[
        "‹a || ‹b && ‹c == ‹d ?? ‹e | ‹f ^ ‹g & ‹h << ‹i + ‹j * ‹-k›››››››››››",
        "‹‹a - b› - c›",
        "‹‹a ?? ‹b ?? c›› < d›",
        "‹a ?? ‹return ‹b + 1›››",
        "‹a ?? ‹yield return››",
        "‹‹i + 1›..‹n - 1››",
        "‹‹await ‹‹a.b›()›› + ‹nosuspend ‹c()›››",
        "‹await ‹spawn ‹‹‹‹a.b›()›.c›()›››",
        "‹‹‹spawn { a }›.detach›()›",
        "‹yield ‹a == b››",
        "‹‹*p› += ‹a * ‹*q›››",
        "‹|mut n: int| ‹n += 1››",
        "‹‹t.0›.1›; ‹1..2›; ‹‹1.max›(2)›; ‹s[‹..b›]›; ‹s[‹a..›]›; ‹a-‹-b››",
        "‹f(‹a<b›, ‹c>‹(d)››)›",
    ]);
}

#[test]
fn newlines() {
    check_groups(&[
        "a\n‹-b›\n‹(c)›\n‹[d]›\n‹*e›\n‹|| f›\nP\n{ g }",
        "‹a +\nb›\n‹x =\ny›",
        "‹f(‹a\n+ b›)›",
        "‹f(‹|| { a\n‹-b› }›)›",
        "‹‹a // why\n\n.b›()›",
        "return\na\nyield\nb",
        "‹if a { b }\nelse { c }›\n‹try { a }\ncatch e: E { b }\ncatch e { c }\nfinally { d }›",
        "‹select { (a, b) = ‹f()› if c => ‹if d { e }›\nr = ‹await w› => ‹x = r›, ‹g()› => {}\nelse => h }›",
        "‹match mut a { 1 | 2 => b\n‹-1› => c\n(d, ..) => {} P { x, .. } if x => ‹e = 1›, 'a'..='z' =>\nf }›",
    ]);
}

#[test]
fn block_like_statements() {
    check_groups(&[
        "‹if a { b }› ‹-1›",
        "‹while a { b }› ‹(c, d)›",
        "‹‹unsafe { a }› + 1›",
        "‹‹‹match a { _ => b }›\n.c›()›",
        "‹if ‹a == B› { c }›",
        "‹if ‹(‹B { c }›)› { d }›",
        "‹for x in mut l { ‹f(mut x)› }›",
        "‹while let Some(x) = yield { x }›",
    ]);
}

#[test]
fn contextual_words() {
    check_groups(&[
        "‹let init = test›; ‹let once = foreach›; ‹init yield›; init\nyield",
        "‹yield foreach g›; ‹yield foreach›; ‹yield ‹foreach - 1››",
        "‹‹c.throw›(‹‹e.match›.if›)›; ‹P { resume: 1 }›",
    ]);
    valid("fn test(once: int, once f: fn(mut int, own T), own init: T??) {}\nimpl C { fn throw(mut self) {} }");
}

#[test]
fn a_name_after_break_is_a_label_only_if_a_loop_has_it() {
    let ExprKind::Loop { body, .. } = expr("outer: loop { break outer; break inner }") else { panic!() };
    let StmtKind::Expr(first) = &body.stmts[0].kind else { panic!() };
    assert!(matches!(first.kind, ExprKind::Break { label: Some(_), value: None }));
    assert!(matches!(body.tail.unwrap().kind, ExprKind::Break { label: None, value: Some(_) }));
}

#[test]
fn brackets_read_as_types() {
    for text in ["int", "T?", "T???", "str, List[a.B?]", "fn(int) -> int", "(int?, str)?", "()", "@Frame(f)", "_"] {
        let ExprKind::Index { args, .. } = expr(&format!("X[{text}]")) else { panic!("{text}") };
        assert!(args.iter().all(|arg| arg.to_type().is_some()), "{text}");
    }
    let ExprKind::Index { args, .. } = expr("x[a ?? b]") else { panic!() };
    assert!(args[0].to_type().is_none());
    let ExprKind::Struct { path, .. } = expr("m.Pair[A, B?] { a, b: 1 }") else { panic!() };
    assert_eq!((path.names.len(), path.args.len()), (2, 2));
}

#[test]
fn literals() {
    for (text, expected) in [
        ("1_000", Literal::Int(1000)),
        ("0xFe", Literal::Int(254)),
        ("18446744073709551615", Literal::Int(u64::MAX)),
        ("1.5e3", Literal::Float(1500.0)),
        ("25e-2", Literal::Float(0.25)),
        (r"'\''", Literal::Char('\'')),
        ("'{'", Literal::Char('{')),
        (r"'\u{e9}'", Literal::Char('é')),
        (r"b'\xff'", Literal::Byte(255)),
        (r#"b"{\x80\n""#, Literal::Bytes(vec![b'{', 128, 10])),
        (r#""{{\u{e9}}}\\""#, Literal::Str("{é}\\".into())),
        ("\"a\r\nb\\\r\n   c\\r\"", Literal::Str("a\nbc\r".into())),
        ("r#\"\"{a}\\\r\n\"#", Literal::Str("\"{a}\\\n".into())),
    ] {
        assert!(matches!(expr(text), ExprKind::Literal(found) if found == expected), "{text}");
    }
}

#[test]
fn interpolation() {
    let ExprKind::Format(parts) = expr(r#""{{{f("{P { x: '}' }}")}}}{n::^+#08.2e}""#) else { panic!() };
    let [FormatPart::Text(open), FormatPart::Value { spec: None, .. }, FormatPart::Text(close), last] = &parts[..]
    else {
        panic!("{parts:?}")
    };
    assert_eq!((open.as_str(), close.as_str()), ("{", "}"));
    let FormatPart::Value { spec: Some(spec), .. } = last else { panic!() };
    assert!(spec.plus && spec.alternate && spec.zero);
    assert_eq!((spec.fill, spec.align), (':', Some(Align::Center)));
    assert_eq!((spec.width, spec.precision, spec.style), (Some(8), Some(2), Some('e')));
}

#[test]
fn headers() {
    let text = "\u{feff}/// One.\r\n///\r\n/// Two.\r\n@operator(\"+\") @builder(B)\r\npub export nosuspend fn größe()";
    let item = valid(text).ast.items.remove(0);
    assert_eq!((item.header.doc.as_str(), item.header.attributes.len(), item.header.public), ("One.\n\nTwo.", 2, true));
    let ItemKind::Function(Function { modifiers, body: None, .. }) = item.kind else { panic!() };
    assert!(modifiers.export.is_some() && modifiers.nosuspend.is_some());
}
