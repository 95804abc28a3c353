//! What real repositories need: a sandbox in which their tests run, and pull requests that live
//! through review.

mod bases;
mod ci;
mod fidelity;
mod profiles;
mod review;
mod source;
mod threads;
mod updates;

use airlock_simulator::model::Request;

use crate::world::World;

/// The first request of the model's latest conversation.
fn latest_opening(world: &World) -> Request {
    world.model.requests().into_iter().rfind(|request| request.turn() == 0).unwrap()
}
