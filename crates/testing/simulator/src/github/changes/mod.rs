//! Changes to the state, each with its webhook. People and the App go through the same ones.

mod branches;
mod conversation;
mod installations;
mod pulls;

pub(crate) use pulls::{NewPull, PullProblem};
