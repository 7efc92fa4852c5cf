//! The methods that stand for each export, and the class of each object.

use bide_passes::{Export, ExportKind, HostType, Interface};

use super::text::{block, camel, escaped, pascal, quoted, summary};
use super::values::{is_void, read_handle};
use super::{Binding, GENERIC, MEMBERS};
use crate::bind::list;
use crate::bind::scope::Scope;

pub const OBJECT_MEMBERS: [&str; 2] = ["Dispose", "DisposeAsync"];
const TASK: &str = "global::System.Threading.Tasks.Task";
const TOKEN: &str = "global::System.Threading.CancellationToken";
/// An export with more function parameters than this takes them all in one form, as its overloads would be too many.
const MOST_MIXED: usize = 3;

/// The delegates that a function parameter takes. Without `Async`, an `async` lambda would become an `Action` that
/// nothing waits for.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    Async,
    Cancellable,
}

/// One way to give an export its arguments.
struct Overload {
    /// Its comment and attributes.
    heading: String,
    params: Vec<String>,
    /// Statements that leave the arguments in `_w`.
    writes: String,
}

/// Names the exports of an object, or those of none, and gives each with its index.
pub fn method_names(scope: &mut Scope, interface: &Interface, object: Option<usize>) -> Vec<(usize, String)> {
    let exports = || interface.exports.iter().enumerate().filter(|(_, export)| export.object == object);
    let suffix = |export| if kind(export) == ExportKind::Plain { "" } else { "Async" };
    let names = scope.claim(exports().map(|(_, export)| pascal(&export.name) + suffix(export)));
    exports().map(|(index, _)| index).zip(names).collect()
}

fn is_method(export: &Export) -> bool {
    export.object.is_some() && export.params.first().is_some_and(|(name, _)| name == "self")
}

fn is_constructor(export: &Export) -> bool {
    let gives_its_object = matches!(export.result, HostType::Object(index, _) if export.object == Some(index));
    export.name == "new" && export.kind != ExportKind::Stream && gives_its_object && !is_method(export)
}

/// The plain form of `new` is the class's constructor, so its method is always asynchronous.
fn kind(export: &Export) -> ExportKind {
    if is_constructor(export) { ExportKind::Async } else { export.kind }
}

/// The form of each function parameter, for each overload.
fn mixtures(functions: usize) -> Vec<Vec<Form>> {
    let forms = [Form::Plain, Form::Async, Form::Cancellable];
    if functions > MOST_MIXED {
        return forms.map(|form| vec![form; functions]).into();
    }
    let extend = |start: Vec<Form>| forms.map(|form| [&start[..], &[form]].concat());
    (0..functions).fold(vec![Vec::new()], |starts, _| starts.into_iter().flat_map(extend).collect())
}

impl Binding {
    pub fn object(&self, index: usize, interface: &Interface) -> String {
        let name = &self.objects[index];
        let mut scope = Scope::without(MEMBERS.split_whitespace().chain(OBJECT_MEMBERS).chain([name.as_str()]));
        let mut members = vec![format!(
            "internal readonly _bide::Handle _handle;\n\n\
             internal {name}(_bide::Handle handle) => _handle = handle;\n\n\
             /// <summary>Waits for the calls that were made before, and then for the drop.</summary>\n\
             public global::System.Threading.Tasks.ValueTask DisposeAsync() => _handle.CloseAsync();\n\n\
             /// <summary>Works like <c>DisposeAsync</c>, but holds this thread.</summary>\n\
             public void Dispose() => _handle.Close();\n"
        )];
        for (at, method) in method_names(&mut scope, interface, Some(index)) {
            let export = &interface.exports[at];
            if is_constructor(export) {
                let read = read_handle(index);
                members.extend(self.overloads(export).into_iter().map(|Overload { heading, params, writes }| {
                    let call =
                        format!("_handle = _bide::Calls.Plain(_bide::Library.Export{at}, _w, static _r => {read});");
                    format!("{heading}public {name}({})\n{}", params.join(", "), block(&(writes + &call)))
                }));
            }
            members.extend(self.methods(at, &method, interface));
        }
        format!(
            "{}public sealed class {name} : global::System.IAsyncDisposable, global::System.IDisposable\n{}",
            summary(&interface.objects[index].doc),
            block(&members.join("\n"))
        )
    }

    pub fn methods(&self, index: usize, name: &str, interface: &Interface) -> Vec<String> {
        let export = &interface.exports[index];
        let (ty, void) = (self.name(&export.result), is_void(&export.result));
        let (result, call) = match kind(export) {
            ExportKind::Plain if void => ("void".into(), "Plain"),
            ExportKind::Plain => (ty.clone(), "Plain"),
            ExportKind::Async => (self.task_of(&export.result), "Async"),
            ExportKind::Stream => (format!("{GENERIC}.IAsyncEnumerable<{ty}>"), "Stream"),
        };
        let takes_token = kind(export) != ExportKind::Plain;
        let call = format!(
            "{}_bide::Calls.{call}<{ty}>(_bide::Library.Export{index}, _w, static _r => {}{});",
            if result == "void" { "" } else { "return " },
            self.read(&export.result),
            if takes_token { ", cancellationToken" } else { "" },
        );
        let modifiers = if is_method(export) { "public" } else { "public static" };
        let method = |Overload { heading, mut params, writes }| {
            params.extend(takes_token.then(|| format!("{TOKEN} cancellationToken = default")));
            format!("{heading}{modifiers} {result} {name}({})\n{}", params.join(", "), block(&(writes + &call)))
        };
        self.overloads(export).into_iter().map(method).collect()
    }

    fn overloads(&self, export: &Export) -> Vec<Overload> {
        let functions = export.params.iter().filter(|(_, ty)| matches!(ty, HostType::Function(..))).count();
        mixtures(functions).into_iter().map(|forms| self.overload(export, forms)).collect()
    }

    fn overload(&self, export: &Export, forms: Vec<Form>) -> Overload {
        let names = Scope::without(["cancellationToken"]).claim(export.params.iter().map(|(name, _)| camel(name)));
        let (mut params, mut writes) = (Vec::new(), "var _w = new _bide::Writer();\n".to_string());
        let (mut forms, mut priority) = (forms.into_iter(), 0);
        for (at, (name, (_, ty))) in names.iter().zip(&export.params).enumerate() {
            let (name, text, prefix) = (escaped(name), quoted(name), format!("_v{at}"));
            let write = if at == 0 && is_method(export) {
                self.write(ty, "this", &prefix)
            } else if let HostType::Function(inputs, output) = ty {
                let form = forms.next().expect("there is a form for each function");
                // A lambda that only throws would fit both a `Func<T>` and a `Func<Task<T>>`.
                priority += usize::from(form == Form::Plain && !is_void(output));
                params.push(format!("{} {name}", self.delegate(inputs, output, form)));
                self.write_function(&name, inputs, output, form)
            } else {
                params.push(format!("{} {name}", self.name(ty)));
                self.write(ty, &name, &prefix)
            };
            writes += &format!("_w.Parameter = {text}; {write}\n");
        }
        let mut heading = summary(&export.doc);
        if priority > 0 {
            heading += &format!("[global::System.Runtime.CompilerServices.OverloadResolutionPriority({priority})]\n");
        }
        Overload { heading, params, writes }
    }

    fn task_of(&self, ty: &HostType) -> String {
        if is_void(ty) { TASK.into() } else { format!("{TASK}<{}>", self.name(ty)) }
    }

    fn delegate(&self, inputs: &[HostType], output: &HostType, form: Form) -> String {
        let mut types: Vec<_> = inputs.iter().map(|ty| self.name(ty)).collect();
        types.extend((form == Form::Cancellable).then(|| TOKEN.into()));
        match form {
            Form::Plain if is_void(output) && types.is_empty() => return "global::System.Action".into(),
            Form::Plain if is_void(output) => return format!("global::System.Action<{}>", types.join(", ")),
            Form::Plain => types.push(self.name(output)),
            Form::Async | Form::Cancellable => types.push(self.task_of(output)),
        }
        format!("global::System.Func<{}>", types.join(", "))
    }

    fn write_function(&self, name: &str, inputs: &[HostType], output: &HostType, form: Form) -> String {
        let token = (form == Form::Cancellable).then(|| "_t".into());
        let call = format!("{name}({})", list(inputs.iter().map(|ty| self.read(ty)).chain(token)));
        let (keep, write) = (if is_void(output) { "" } else { "var _a = " }, self.write(output, "_a", "_a"));
        let answer = match form {
            Form::Plain => format!("(_r, _w, _t) => {{ {keep}{call}; {write} return {TASK}.CompletedTask; }}"),
            _ => format!("async (_r, _w, _t) => {{ {keep}await {call}.ConfigureAwait(false); {write} }}"),
        };
        format!("_w.Function({name}, isPlain: {}, {answer});", form == Form::Plain)
    }
}
