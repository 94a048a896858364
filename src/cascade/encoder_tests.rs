//! The encoder keeps what it has compressed. These tests hold it to the request that a fresh one would make.

use std::io::Read;
use std::sync::Arc;

use futures::executor::block_on;
use proptest::collection::vec;
use proptest::prelude::*;
use prost::Message;
use uuid::Uuid;

use super::connect::{Deflated, Endpoint};
use super::{Client, Encoder, Signing, Target, UserJwt, family, wire};
use crate::base::secrets::Secret;
use crate::conversation::transcript::{
    Answer, Arguments, Call, CallKey, Entry, Outcome, Prompt, Transcript,
};

fn target(uid: &str) -> Target {
    let rows = vec![wire::ModelRow {
        model_uid: uid.into(),
        ..Default::default()
    }];
    let roster = family::fold(wire::RosterReply {
        rows,
        ..Default::default()
    });
    Target::of(roster.default_model().unwrap())
}

/// The request as the server would read it, without the id that each encoder makes up.
fn decoded(encoder: &mut Encoder, transcript: &Transcript, target: &Target) -> wire::ChatRequest {
    let host = Endpoint::parse("http://localhost").unwrap();
    let token = Secret::new("a-token-for-the-encoder-tests");
    let client = Client {
        base: host.clone(),
        key: token.clone(),
        version: "1".into(),
        keep_requests: None,
    };
    let jwt = UserJwt { jwt: token, host };
    let request = encoder.request(Uuid::nil(), transcript, target, Signing::AsRecorded);

    let (mut gzip, mut plain) = (Vec::new(), Vec::new());
    Deflated::write_gzip(&block_on(request.finish(&client, &jwt)).pieces(), &mut gzip);
    flate2::read::GzDecoder::new(&gzip[..])
        .read_to_end(&mut plain)
        .unwrap();
    wire::ChatRequest {
        execution_id: String::new(),
        ..wire::ChatRequest::decode(&plain[..]).unwrap()
    }
}

/// An answer with `count` calls, and their results.
fn step(text: &str, count: usize) -> Vec<Entry> {
    let call = |number| Call {
        key: CallKey::mint(),
        id: format!("id{number}"),
        name: "read".into(),
        arguments: Arguments::Object("{}".into()),
    };
    let answer = Arc::new(Answer {
        author: "swe-2".into(),
        text: text.into(),
        calls: (0..count).map(call).collect(),
        ..Answer::default()
    });
    let mut entries = vec![Entry::Answer(answer.clone())];
    for call in &answer.calls {
        entries.push(Entry::Finished {
            key: call.key.clone(),
            outcome: Outcome::success(text).into(),
        });
    }
    entries
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_request_grown_round_by_round_equals_one_encoded_at_once(
        moves in vec((0..8usize, "[a-zé ]{1,12}", any::<bool>()), 1..12),
    ) {
        let mut targets = [target("swe-2"), target("gpt-5")];
        let (mut transcript, mut encoder) = (Transcript::default(), Encoder::default());
        for (kind, text, sends) in moves {
            match kind {
                0..4 => step(&text, kind).iter().for_each(|entry| transcript.apply(entry)),
                4 => targets.reverse(),
                _ => transcript.apply(&Entry::Prompt(Prompt::typed(text).into())),
            }
            if sends {
                let grown = decoded(&mut encoder, &transcript, &targets[0]);
                prop_assert!(grown == decoded(&mut Encoder::default(), &transcript, &targets[0]));
                // Only the newest message has a cache mark.
                for (age, message) in grown.messages.iter().rev().enumerate() {
                    prop_assert_eq!(message.prompt_cache_options.is_some(), age == 0);
                }
            }
        }
    }
}
