//! Credentials: the App's JWT, and the installation tokens minted with it.

mod jwt;
mod purpose;
mod tokens;
mod write;

pub(crate) use jwt::Signer;
pub use purpose::Purpose;
pub use tokens::Revocations;
pub(crate) use tokens::{Token, Tokens};
pub use write::WriteAccess;
