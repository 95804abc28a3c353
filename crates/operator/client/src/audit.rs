//! The audit log: views of it, and exports that verify anywhere.

pub mod export;
mod reader;
pub mod show;
pub mod verify;
