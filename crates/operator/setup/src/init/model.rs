//! What the model costs, and which workspace pays.

use std::str::FromStr;

use airlock_command::exit::{Failure, OrBadInput as _};
use airlock_command::output::Output;
use airlock_command::prompt::ask;
use airlock_config::WORKSPACE_HEADER;
use anyhow::Result;
use toml_edit::InlineTable;

use super::arguments::Arguments;
use super::draft::Draft;

/// Dollars for a million tokens of input, and of output.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Rates(f64, f64);

impl FromStr for Rates {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rate = |text: &str| {
            let rate: f64 = text.trim().trim_start_matches('$').parse().ok()?;
            (rate.is_finite() && rate >= 0.0).then_some(rate)
        };
        let rates = text.split_once(',').and_then(|(input, output)| rate(input).zip(rate(output)));
        let (input, output) = rates.ok_or("give two amounts of dollars, such as 3,15")?;
        Ok(Self(input, output))
    }
}

/// List prices stay out of the file, where they would outlive a change of model.
pub(super) fn configure(
    arguments: &Arguments,
    draft: &mut Draft,
    output: &Output,
) -> Result<(), Failure> {
    let Some(model) = draft.config().or_bad_input()?.model else {
        return match arguments.model_prices.is_some() || arguments.model_workspace.is_some() {
            true => Err(Failure::bad_input("there is no model yet: pass --provider and --model")),
            false => Ok(()),
        };
    };
    let workspace = arguments.model_workspace.as_ref();
    draft.set_if_given(&format!("model.headers.{WORKSPACE_HEADER}"), workspace);
    let mut rates = arguments.model_prices;
    if rates.is_none() && arguments.interactive && model.pricing().is_assumed() {
        output.note(model.pricing());
        let question = "Its real prices for a million tokens, as INPUT,OUTPUT [keep those]:";
        rates = ask(output, question)?;
    }
    if let Some(Rates(input, output)) = rates {
        if !draft.has("model.prices") {
            draft.set("model.prices", InlineTable::new());
        }
        draft.set("model.prices.input", input);
        draft.set("model.prices.output", output);
    }
    match draft.config().or_bad_input()?.model.map(|model| model.pricing()) {
        Some(pricing) if pricing.is_assumed() => {
            output.warning(format!("{pricing} Give the real ones with --model-prices."));
        }
        Some(pricing) => output.note(pricing),
        None => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prices_are_two_amounts() {
        assert_eq!("$0.25, 15".parse(), Ok(Rates(0.25, 15.0)));
        for wrong in ["3", "3,", "-1,2", "inf,2", "1,2,3"] {
            assert!(wrong.parse::<Rates>().is_err(), "{wrong}");
        }
    }
}
