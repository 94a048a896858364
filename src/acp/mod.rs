//! The Agent Client Protocol on stdio.

mod abilities;
mod card;
mod desktop;
mod editor;
mod errors;
mod last_offer;
mod methods;
mod shapes;
mod stdio;
mod updates;

use std::sync::Arc;

use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, UntypedMessage, on_receive_notification, on_receive_request,
};
use methods::Methods;

use crate::session::SessionManager;
use crate::settings::locations::Kind;

/// Serves one editor until its input ends, its output breaks, or `interrupted` resolves.
pub async fn serve(
    manager: Arc<SessionManager>,
    interrupted: impl Future<Output = ()>,
) -> Result<(), agent_client_protocol::Error> {
    let offer_file = manager.account.dirs.own(Kind::LastEditor);
    let runtime = tokio::runtime::Handle::current();
    let (transport, output) = stdio::open(move |params| {
        let (file, params) = (offer_file.clone(), params.clone());
        runtime.spawn_blocking(move || last_offer::save(&file, &params));
    });
    let methods = Arc::new(Methods::new(manager, output.clone()));
    let (for_requests, for_notifications) = (methods.clone(), methods.clone());
    // Handlers run one at a time, so each only starts its work.
    let on_request = async move |request: UntypedMessage,
                                 responder: Responder,
                                 connection: ConnectionTo<Client>| {
        for_requests.start(request, responder, connection);
        Ok(())
    };
    let on_notification = async move |notification: UntypedMessage, _: ConnectionTo<Client>| {
        for_notifications.notified(notification);
        Ok(())
    };
    let until_the_end = async |connection: ConnectionTo<Client>| {
        tokio::select! {
            () = connection.incoming_closed() => {}
            () = output.broken() => {}
            () = interrupted => {}
        }
        output.stop_waiting();
        methods.finish().await;
        Ok(())
    };
    let served = Agent
        .v1()
        .on_receive_request(on_request, on_receive_request!())
        .on_receive_notification(on_notification, on_receive_notification!())
        .connect_with(transport, until_the_end)
        .await;
    output.flushed().await;
    served
}
