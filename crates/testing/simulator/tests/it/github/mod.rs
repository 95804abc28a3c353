//! The simulated GitHub refuses what the real one does, and lets each near miss through.

mod conventions;
mod conversation;
mod credentials;
mod git_data;
mod lag;
mod protection;
mod pushes;
mod set_up;
mod webhooks;
mod world;
