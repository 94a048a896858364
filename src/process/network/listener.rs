//! Accepts connections, and carries their bytes.

use std::time::Duration;

use tokio::io::copy_bidirectional_with_sizes;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// For each port. Further connections wait their turn.
const MAX_CONNECTIONS: usize = 256;
const BUFFER: usize = 32 << 10;
/// Accepting fails when descriptors run out, which trying again at once would not cure.
const PAUSE: Duration = Duration::from_millis(100);

/// Accepts until `unlisted`. Connections that are open by then go on until `closed`.
pub fn serve<F: Future<Output = ()> + Send + 'static>(
    socket: TcpListener,
    unlisted: CancellationToken,
    closed: CancellationToken,
    handle: impl Fn(TcpStream) -> F + Send + 'static,
) {
    tokio::spawn(closed.run_until_cancelled_owned(async move {
        let mut open = JoinSet::new();
        loop {
            tokio::select! {
                () = unlisted.cancelled() => break,
                Some(_) = open.join_next() => {}
                accepted = socket.accept(), if open.len() < MAX_CONNECTIONS => match accepted {
                    Ok((client, _)) => drop(open.spawn(handle(client))),
                    Err(_) => tokio::time::sleep(PAUSE).await,
                },
            }
        }
        drop(socket);
        while open.join_next().await.is_some() {}
    }));
}

pub async fn carry(client: &mut TcpStream, server: &mut TcpStream) {
    // Each end has already decided when to send.
    let _ = (client.set_nodelay(true), server.set_nodelay(true));
    let _ = copy_bidirectional_with_sizes(client, server, BUFFER, BUFFER).await;
}
