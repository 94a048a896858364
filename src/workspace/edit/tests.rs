use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

fn once(file: &str, old: &str, new: &str) -> Result<String, Miss> {
    replace(file.as_bytes(), old, new, Occurrences::One)
        .map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn a_loose_match_keeps_the_lines_that_it_does_not_change() {
    assert_eq!(
        once("a  \r\nb\t\nc \n", "a\nb\nc", "a\nB\nc").unwrap(),
        "a  \r\nB\nc \n"
    );
    assert_eq!(once("a\r\nb\r\nc", "\nb", "").unwrap(), "a\r\nc");
    assert_eq!(once("a\r\nb", "b", "b\nc").unwrap(), "a\r\nb\r\nc");
}

#[test]
fn a_line_of_spaces_matches_only_a_blank_line() {
    assert_eq!(
        once("x = 1\ndef f():", "  \ndef f():", "@cache\ndef f():"),
        Err(Miss::NotFound)
    );
}

#[test]
fn matches_that_the_model_cannot_tell_apart_are_ambiguous() {
    assert_eq!(
        once("a\r\nb\na\nb\n", "a\nb", "x"),
        Err(Miss::Ambiguous(vec![1, 3]))
    );
    assert_eq!(once("aaa", "aa", "x"), Err(Miss::Ambiguous(vec![1, 1])));
}

#[test]
fn what_cannot_be_written_back_exactly_is_refused() {
    assert_eq!(
        replace(b"\xff\xfea\0\x00\xd8", "a", "b", Occurrences::One),
        Err(Miss::NotText)
    );
    assert_eq!(
        replace(b"a\0b", "a", "b", Occurrences::One),
        Err(Miss::NotText)
    );
    assert_eq!(
        replace(b"\x1b$B$\\\x1b(B", "\\", "/", Occurrences::All),
        Err(Miss::NotText)
    );
    assert_eq!(
        overwrite(b"caf\xe9\n", "le caf\u{fffd}\n"),
        Err(Miss::NotUtf8)
    );
}

#[test]
fn an_edit_in_a_legacy_encoding_is_refused_or_does_to_the_text_what_was_asked() {
    use encoding_rs::{BIG5, EUC_KR, GB18030, SHIFT_JIS, WINDOWS_1252};
    let mut landed = 0;
    for (encoding, word) in [
        (SHIFT_JIS, "表ソ"),
        (GB18030, "東𠀀"),
        (BIG5, "功許"),
        (EUC_KR, "똠한"),
        (WINDOWS_1252, "éü"),
    ] {
        for old in (b'!'..=b'~').map(|byte| char::from(byte).to_string()) {
            let text = format!("{word} {old}\n");
            let file = encoding.encode(&text).0;
            assert_eq!(
                replace(&file, &old, "ü", Occurrences::All),
                Err(Miss::NotUtf8)
            );
            if let Ok(edited) = replace(&file, &old, "<>", Occurrences::All) {
                assert_eq!(encoding.decode(&edited).0, text.replace(&old, "<>"));
                landed += 1;
            }
        }
    }
    assert!(landed > 400);
}

fn junk() -> impl Strategy<Value = Vec<u8>> {
    vec(prop::sample::select(&b"ab \t\r\n\n\xe9\xff"[..]), 0..30)
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn no_byte_outside_the_match_changes(
        before in junk(),
        lines in vec(("[M-P]{1,3}", "[ \t]{0,2}\r?\n"), 0..4),
        after in junk(),
        new in "[X-Z\n]{0,8}",
        mark in "\u{feff}?",
    ) {
        let matched: String = lines.iter().map(|(line, end)| format!("{line}{end}")).collect();
        let old: String = lines.iter().map(|(line, _)| format!("{line}\n")).collect();
        let before = [mark.as_bytes(), b".", &before, b"."].concat();
        let file = [&before, format!("<{matched}>").as_bytes(), &after].concat();
        let edited = replace(&file, &format!("<{old}>"), &new, Occurrences::One).unwrap();
        let middle = edited.strip_prefix(&*before).and_then(|rest| rest.strip_suffix(&*after));
        prop_assert_eq!(middle.map(|middle| String::from_utf8_lossy(middle).replace("\r\n", "\n")), Some(new));
    }

    #[test]
    fn writing_back_what_was_read_changes_nothing(file in junk().prop_filter("no lone carriage return", |file| !String::from_utf8_lossy(file).replace("\r\n", "").contains('\r'))) {
        let read = String::from_utf8_lossy(&file).replace("\r\n", "\n");
        prop_assert_eq!(overwrite(&file, &read), Ok(file));
    }

    #[test]
    fn utf16_comes_back_as_it_was(text in "[a-zé🌍\n]{0,20}", little: bool) {
        let encode = |text: String| text.encode_utf16().flat_map(if little { u16::to_le_bytes } else { u16::to_be_bytes }).collect::<Vec<_>>();
        let edited = replace(&encode(format!("\u{feff}{text}OLD{text}")), "OLD", "NEW", Occurrences::All);
        prop_assert_eq!(edited, Ok(encode(format!("\u{feff}{text}NEW{text}"))));
    }
}
