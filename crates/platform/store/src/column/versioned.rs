use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueRef};
use sqlx::{Decode, Encode, Postgres, Type};

const VERSION: u64 = 1;
const VERSION_KEY: &str = "v";
const VALUE_KEY: &str = "value";

/// A `jsonb` column that says which format it has.
///
/// An object is stored as `{"v": 1, ...its fields}`. Anything else, such as a list, is stored as
/// `{"v": 1, "value": ...}`, and so is an object with a field of either name.
///
/// `jsonb` refuses NUL, so each is stored as U+FFFD. A type whose exact bytes matter must serialise
/// without NUL, as [`airlock_report::Command`] does.
///
/// In a query macro, bind it as `Versioned(&outcome) as _` and select it as
/// `outcome as "outcome: Versioned<Outcome>"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Versioned<T>(pub T);

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("the stored JSON has no version")]
    NoVersion,
    #[error("the stored JSON has version {0}, and this release reads only version {VERSION}")]
    UnknownVersion(Value),
    #[error("the stored JSON does not have the form of its version: {0}")]
    Malformed(#[from] serde_json::Error),
}

impl<T: Serialize> Versioned<T> {
    fn to_json(&self) -> serde_json::Result<Value> {
        let mut fields = match without_nul(serde_json::to_value(&self.0)?) {
            Value::Object(fields)
                if !fields.contains_key(VERSION_KEY) && !fields.contains_key(VALUE_KEY) =>
            {
                fields
            }
            other => Map::from_iter([(VALUE_KEY.to_owned(), other)]),
        };
        fields.insert(VERSION_KEY.to_owned(), VERSION.into());
        Ok(Value::Object(fields))
    }
}

impl<T: DeserializeOwned> Versioned<T> {
    /// For a reader that must go on past a row that it cannot decode, and so selects plain JSON.
    pub fn from_json(stored: Value) -> Result<Self, Unreadable> {
        let Value::Object(mut fields) = stored else { return Err(Unreadable::NoVersion) };
        let version = fields.remove(VERSION_KEY).ok_or(Unreadable::NoVersion)?;
        if version != VERSION {
            return Err(Unreadable::UnknownVersion(version));
        }
        let value = fields.remove(VALUE_KEY).unwrap_or(Value::Object(fields));
        Ok(Self(serde_json::from_value(value)?))
    }
}

fn without_nul(value: Value) -> Value {
    let text = |text: String| if text.contains('\0') { super::text(&text).into() } else { text };
    match value {
        Value::String(string) => Value::String(text(string)),
        Value::Array(items) => items.into_iter().map(without_nul).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, value)| (text(key), without_nul(value))).collect()
        }
        other => other,
    }
}

/// The stored form, for a statement that takes a whole row as JSON.
impl<T: Serialize> Serialize for Versioned<T> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.to_json().map_err(serde::ser::Error::custom)?.serialize(to)
    }
}

impl<T> Type<Postgres> for Versioned<T> {
    fn type_info() -> PgTypeInfo {
        <Value as Type<Postgres>>::type_info()
    }
}

impl<T> PgHasArrayType for Versioned<T> {
    fn array_type_info() -> PgTypeInfo {
        <Value as PgHasArrayType>::array_type_info()
    }
}

impl<T: Serialize> Encode<'_, Postgres> for Versioned<T> {
    fn encode_by_ref(&self, to: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        Encode::<Postgres>::encode(self.to_json()?, to)
    }
}

impl<T: DeserializeOwned> Decode<'_, Postgres> for Versioned<T> {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        Ok(Self::from_json(<Value as Decode<Postgres>>::decode(value)?)?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_value_is_stored_with_its_version_and_reads_back() {
        for (value, stored) in [
            (json!({"a": 1}), json!({"v": 1, "a": 1})),
            (json!([1]), json!({"v": 1, "value": [1]})),
            (json!({"v": 7}), json!({"v": 1, "value": {"v": 7}})),
            (json!({"value": 7}), json!({"v": 1, "value": {"value": 7}})),
        ] {
            assert_eq!(Versioned(&value).to_json().unwrap(), stored);
            assert_eq!(Versioned::<Value>::from_json(stored).unwrap().0, value);
        }
    }

    #[test]
    fn nul_is_replaced_wherever_it_is() {
        let stored = Versioned(json!({"k\0": [{"a": "x\0"}], "b": r"\u0000"})).to_json().unwrap();
        assert_eq!(stored, json!({"v": 1, "k\u{fffd}": [{"a": "x\u{fffd}"}], "b": r"\u0000"}));
    }

    #[test]
    fn another_version_is_not_guessed_at() {
        let error = |stored| Versioned::<Value>::from_json(stored).unwrap_err().to_string();
        assert!(error(json!({"v": 2})).contains("has version 2"));
        assert!(error(json!({"a": 1})).contains("no version"));
    }
}
