//! Writes functions that call each other and wait, deeply enough to fill several pages of frames.
//!
//! Every level keeps values across its call and its waits, and folds them into one total in the order of its work.

use crate::program::Generator;

const FUNCTIONS: usize = 3;

impl Generator {
    /// Gives the name of a function that takes a round's number, and the declarations of it and all that it calls.
    pub fn waiting_recursion(&mut self, ty: &str) -> (String, String) {
        let names: Vec<_> = (0..FUNCTIONS).map(|_| format!("descend{}", self.fresh())).collect();
        // A long run of ready waits may give way to another frame, so where a cancellation lands is certain only if
        // every wait is a real one.
        let is_cancelled = self.chance(40) && !ty.starts_with("Mutex");
        let mut text: String = names.iter().map(|name| self.level(name, &names, ty, !is_cancelled)).collect();
        let depth = format!("[2, 9, 70, {}][round % 4]", self.rng.usize(500..3000));
        let call = format!("{}({depth}, make[{ty}](round), mut total)", names[0]);
        let work = if is_cancelled {
            format!("let frame = async {call}\nfor _ in 0..round * 9 {{\nyield_now()\n}}\nprint(frame.cancel())")
        } else {
            format!("print({call})")
        };
        let name = format!("recursion{}", self.fresh());
        text += &format!(
            "\nfn {name}(round: int) {{\nvar total = 0\ntry {{\n{work}\n}} catch depth: int {{\n\
             print(\"thrown at {{depth}}\")\n}}\nprint(total)\n}}\n"
        );
        (name, text)
    }

    fn level(&mut self, name: &str, names: &[String], ty: &str, may_await: bool) -> String {
        let bottom = self.pick(&["return value.weigh()", "yield_now()\nreturn total", "yield_now()\nthrow total"]);
        let before = self.several(1..=3, |g| g.step()).concat();
        let argument =
            self.pick(&["value", "value", "(if depth % 64 == 1 { changed_copy(value, depth) } else { value })"]);
        let call = format!("{}(depth - 1, {argument}, mut total)", self.pick(names));
        let descent = match self.rng.u8(0..8) {
            0 => format!("if depth % 3 > 0 {{\nreturn {call}\n}}\nlet below = {call}"),
            1 => format!(
                "let below = try {{\n{call}\n}} catch thrown: int {{\nif depth % 5 > 0 {{\nthrow thrown + 1\n}}\nthrown\n}}"
            ),
            2 if may_await => format!("let frame = async {call}\nlet below = await frame"),
            3 => format!("let below = [depth].map(|_| {call})[0]"),
            4 => format!("var below = 0\nfor _ in 0..(if depth < 5 {{ 2 }} else {{ 1 }}) {{\nbelow += {call}\n}}"),
            _ => format!("let below = {call}"),
        };
        let after = self.several(0..=2, |g| g.step()).concat();
        let kept = vec!["mix(total, depth)"; self.pick(&[1, 2, 12])].join(", ");
        format!(
            "\nfn {name}(depth: int, {}value: {ty}, mut total: int) -> int {{\nif depth == 0 {{\n{bottom}\n}}\n\
             let kept = (u8(depth & 255), {kept}, \"{{depth}}\")\n{before}{descent}\n{after}\
             mix(below, \"{{kept}}\".weigh())\n}}\n",
            self.pick(&["", "own "])
        )
    }

    fn step(&mut self) -> String {
        match self.rng.u8(0..6) {
            0 => "defer {\ntotal = mix(total, depth)\n}\n".to_owned(),
            1 => "defer {\nif depth % 16 == 2 {\nyield_now()\n}\ntotal = mix(total, 1)\n}\n".to_owned(),
            2 => "if depth % 32 == 1 {\ntotal = mix(total, value.weigh())\n}\n".to_owned(),
            _ => format!("if depth % {} == 0 {{\nyield_now()\n}}\ntotal = mix(total, depth)\n", self.pick(&[1, 2, 50])),
        }
    }
}
