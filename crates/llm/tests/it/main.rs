#![allow(clippy::unwrap_used)]

mod canned;
mod conversations;
mod failures;
mod limits;
mod quirks;
mod scripts;
mod strictness;
mod support;
