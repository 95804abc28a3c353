//! How the vocabulary is held in columns. Reading a column parses it, like any other input.

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueRef};
use sqlx::{Decode, Encode, Postgres, Type};

use crate::{BranchName, CommitId, Digest, ErrorCode, RepoId, TaskId, UserId};

/// Stores a type as the `text` that `$write` gives, and reads it with `$read` or else `FromStr`.
macro_rules! text_column {
    ($name:ty, $write:expr) => {
        text_column!($name, $write, |text| Ok(text.parse()?));
    };
    ($name:ty, $write:expr, $read:expr) => {
        impl Type<Postgres> for $name {
            fn type_info() -> PgTypeInfo {
                <&str as Type<Postgres>>::type_info()
            }
        }

        impl PgHasArrayType for $name {
            fn array_type_info() -> PgTypeInfo {
                <&str as PgHasArrayType>::array_type_info()
            }
        }

        impl Encode<'_, Postgres> for $name {
            fn encode_by_ref(&self, to: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
                let write: fn(&Self) -> String = $write;
                Encode::<Postgres>::encode(write(self), to)
            }
        }

        impl Decode<'_, Postgres> for $name {
            fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
                let read: fn(&str) -> Result<Self, BoxDynError> = $read;
                read(<&str as Decode<Postgres>>::decode(value)?)
            }
        }
    };
}

text_column!(RepoId, |id| id.qualified());
text_column!(UserId, |id| id.qualified());
text_column!(TaskId, ToString::to_string);
text_column!(BranchName, ToString::to_string);
text_column!(CommitId, ToString::to_string);
text_column!(Digest, ToString::to_string);
text_column!(ErrorCode, ToString::to_string, |name| Ok(ErrorCode::from_name(name)));
