#![allow(clippy::unwrap_used)]

mod canned;
mod conversations;
mod failures;
mod limits;
mod options;
mod quirks;
mod scripts;
mod shapes;
mod strictness;
mod support;
