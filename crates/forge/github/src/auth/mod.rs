//! Credentials: the App's JWT, and the installation tokens minted with it.

mod jwt;
mod observer;
mod purpose;
mod replication;
mod tokens;
mod write;

pub(crate) use jwt::Signer;
pub use observer::{TokenEvent, TokenObserver};
pub use purpose::Purpose;
pub use tokens::Revocations;
pub(crate) use tokens::{Token, Tokens};
pub use write::WriteAccess;
