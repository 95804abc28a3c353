//! The values that an expression might have, when some of its inputs are unknown.

use github_actions_expressions::Evaluation;

use crate::pattern::Name;
use crate::tristate::Tristate;

const MAX_ALTERNATIVES: usize = 64;

/// Apps that workflows single out by name, and that an operator's App cannot be.
const OTHER_APPS: &[&str] = &["dependabot[bot]", "github-actions[bot]", "renovate[bot]"];

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value {
    Known(Evaluation),
    /// Text that is longer than this lower-case prefix.
    Prefixed(String),
    /// The login of the operator's App.
    AppLogin,
    /// The `owner/name` of the repository.
    Repository,
    Truthy,
    Falsy,
}

impl Value {
    pub(crate) fn is_truthy(&self) -> bool {
        match self {
            Self::Known(known) => known.as_boolean(),
            other => *other != Self::Falsy,
        }
    }

    /// The text that a known scalar turns into.
    pub(crate) fn text(&self) -> Option<String> {
        match self {
            Self::Known(Evaluation::Array(_) | Evaluation::Object(_)) => None,
            Self::Known(known) => Some(known.sema().to_string()),
            _ => None,
        }
    }

    /// GitHub compares text without regard to case.
    fn folded(&self) -> Option<String> {
        self.text().map(|text| text.to_lowercase())
    }

    pub(super) fn equals(&self, other: &Self) -> Tristate {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => (a.sema() == b.sema()).into(),
            (Self::Repository, Self::Repository) => Tristate::Yes,
            (Self::Known(_), _) => other.equals(self),
            (Self::Prefixed(prefix), _) => maybe_if(other, |text| text.starts_with(prefix)),
            (Self::AppLogin, _) => {
                maybe_if(other, |text| text.ends_with("[bot]") && !OTHER_APPS.contains(&text))
            }
            _ => Tristate::Maybe,
        }
    }

    pub(super) fn starts_with(&self, start: &Self) -> Tristate {
        match (self, self.folded(), start.folded()) {
            (_, Some(text), Some(start)) => text.starts_with(&start).into(),
            (Self::Prefixed(prefix), _, Some(start)) if prefix.starts_with(&start) => Tristate::Yes,
            (Self::Prefixed(prefix), _, Some(start)) if !start.starts_with(prefix) => Tristate::No,
            _ => Tristate::Maybe,
        }
    }

    pub(super) fn ends_with(&self, end: &Self) -> Tristate {
        match (self, self.folded(), end.folded()) {
            (_, Some(text), Some(end)) => text.ends_with(&end).into(),
            (Self::AppLogin, _, Some(end)) if "[bot]".ends_with(&end) => Tristate::Yes,
            _ => Tristate::Maybe,
        }
    }

    pub(super) fn contains(&self, item: &Self) -> Tristate {
        match (self, self.folded(), item.folded()) {
            (Self::Known(Evaluation::Array(all)), ..) => all
                .iter()
                .map(|one| item.equals(&Self::Known(one.clone())))
                .fold(Tristate::No, Tristate::or),
            (_, Some(text), Some(item)) => text.contains(&item).into(),
            (Self::Prefixed(prefix), _, Some(item)) if prefix.contains(&item) => Tristate::Yes,
            (Self::AppLogin, _, Some(item)) if "[bot]".contains(&item) => Tristate::Yes,
            _ => Tristate::Maybe,
        }
    }
}

fn maybe_if(value: &Value, fits: impl Fn(&str) -> bool) -> Tristate {
    if value.folded().is_none_or(|text| fits(&text)) { Tristate::Maybe } else { Tristate::No }
}

/// One of these values; which one is not known.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Values(Vec<Value>);

impl Values {
    pub(crate) fn unknown() -> Self {
        Self(vec![Value::Truthy, Value::Falsy])
    }

    pub(crate) fn null() -> Self {
        Value::Known(Evaluation::Null).into()
    }

    pub(crate) fn text(text: impl Into<String>) -> Self {
        Value::Known(Evaluation::String(text.into())).into()
    }

    pub(crate) fn name(prefix: &str, name: &Name) -> Self {
        match name {
            Name::Exactly(name) => Self::text(format!("{prefix}{name}")),
            Name::Under(folder) => Value::Prefixed(format!("{prefix}{folder}")).into(),
            Name::Unknown => Self::unknown(),
        }
    }

    /// A value as it is written in a file. One that holds an expression is not known.
    pub(crate) fn literal(json: &serde_json::Value) -> Self {
        match Evaluation::try_from(json.clone()) {
            Ok(known) if !json.to_string().contains("${{") => Value::Known(known).into(),
            _ => Self::unknown(),
        }
    }

    pub(crate) fn truthiness(&self) -> Tristate {
        match (self.0.iter().any(Value::is_truthy), self.0.iter().all(Value::is_truthy)) {
            (true, true) => Tristate::Yes,
            (false, false) => Tristate::No,
            _ => Tristate::Maybe,
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Value> {
        self.0.iter()
    }

    /// The text, if there is only one that it can be.
    pub(crate) fn certain_text(&self) -> Option<String> {
        match self.0.as_slice() {
            [only] => only.text(),
            _ => None,
        }
    }

    /// Everything that `combine` can give for one of these values and one of the other's.
    pub(super) fn cross(&self, other: &Self, combine: impl Fn(&Value, &Value) -> Self) -> Self {
        let pairs = self.iter().flat_map(|a| other.iter().map(move |b| (a, b)));
        pairs.map(|(a, b)| combine(a, b)).collect()
    }
}

impl From<Value> for Values {
    fn from(value: Value) -> Self {
        Self(vec![value])
    }
}

impl From<Tristate> for Values {
    fn from(value: Tristate) -> Self {
        let possible = [true, false].into_iter().filter(|&one| value != Tristate::from(!one));
        Self(possible.map(|one| Value::Known(Evaluation::Boolean(one))).collect())
    }
}

/// The union.
impl FromIterator<Values> for Values {
    fn from_iter<I: IntoIterator<Item = Values>>(sets: I) -> Self {
        let mut all = Vec::new();
        for value in sets.into_iter().flat_map(|set| set.0) {
            if !all.contains(&value) {
                all.push(value);
            }
            if all.len() > MAX_ALTERNATIVES {
                return Self::unknown();
            }
        }
        if all.is_empty() { Self::unknown() } else { Self(all) }
    }
}
