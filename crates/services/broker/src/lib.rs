//! Every way out but the forge and the model.
