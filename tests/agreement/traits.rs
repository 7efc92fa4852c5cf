//! Writes uses of `dyn` values and of a program's own operators. Their traits and types are in `traits.bide`.

use crate::program::{Generator, commas};
use crate::types::Type;

impl Generator {
    /// Calls a copyable `dyn`, whose origin is seen in a variable and hidden in a list.
    pub fn shared_object(&mut self) -> String {
        let (name, argument, result) = (format!("d{}", self.fresh()), self.any_type(), self.any_type());
        let ty = format!("dyn Step[{argument}, {result}]");
        let step = |g: &mut Self| match g.rng.u8(0..3) {
            0 => format!("Fixed {{ value: {} }}", g.expression(&result)),
            _ => format!("Calling {{ work: {} }}", g.closure(&argument, &result, true)),
        };
        let (declaration, object) = if self.chance(40) {
            (format!("let {name}: {ty} = {}", step(self)), name)
        } else {
            let (steps, index) = (commas(self.several(2..=2, step)), self.enclosed(true, Self::small));
            (format!("let {name}: List[{ty}] = [{steps}]\nlet {name}_at = {index} & 1"), format!("{name}[{name}_at]"))
        };
        let call = format!("{object}.step({})", self.expression(&argument));
        self.scope.closures.push((format!("{object}.step"), argument, result.clone()));
        format!("{declaration}\n{}", self.variable(&result, &call))
    }

    /// Writes to a `dyn` of a move type, and then consumes it or leaves it to be dropped.
    pub fn moving_object(&mut self) -> String {
        let (name, item, kind) = (format!("d{}", self.fresh()), self.any_type(), self.small());
        let mut text = format!("var {name} = tally[{item}]({kind})\n");
        text.extend(self.several(1..=2, |g| format!("{name}.add({})\n", g.expression(&item))));
        text += &self.statements(0..=1);
        if self.chance(60) {
            text + &self.variable(&Type::List(item.into()), &format!("{name}.finish()"))
        } else {
            text
        }
    }

    pub fn own_operators(&mut self) -> String {
        let (name, item) = (format!("r{}", self.fresh()), self.any_type());
        let mut text = format!("var {name} = Ring {{ items: [{}] }}\n", self.expression(&item));
        text += &format!("{name} += {}\n", self.expression(&item));
        text += &format!("{name}[{}] = {}\n", self.small(), self.expression(&item));
        let read = format!("(-{name})[{}]", self.small());
        text + &self.variable(&item, &read)
    }
}
