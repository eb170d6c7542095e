//! How the commands that stay up are told to end.

use std::sync::Arc;

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::stream::Status;

/// The first signal commits and ends. A second ends at once, which is safe too.
pub fn shut_down_on_signals(status: Arc<Status>) -> std::io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT])?;
    std::thread::spawn(move || {
        for _ in signals.forever() {
            if status.is_shutting_down() {
                std::process::exit(1);
            }
            tracing::info!("shutting down");
            status.shut_down();
        }
    });
    Ok(())
}
