//! `policy check`, and the command's manners.

use serde_json::json;

use crate::folder::Folder;

const POLICY: &str = r#"[upstreams.notes]
url = "https://notes.example.com/mcp"

[tools.get_note]
upstream = "notes"
effect = "read"
"#;

#[test]
fn a_mistake_is_shown_in_its_line_with_a_caret_however_the_file_was_saved() {
    let mistyped = POLICY.replace("upstream = \"notes\"", "upstream = \"ntoes\"");
    for text in [mistyped.clone(), format!("\u{feff}{}", mistyped.replace('\n', "\r\n"))] {
        let folder = Folder::with(&[("policy.toml", &text)]);
        let run = folder.sluice(&["policy", "check"]).exits(1).says("did you mean `notes`?").says("policy.toml:5:12");
        run.says("5 | upstream = \"ntoes\"\n  |            ^");
        let errors = &folder.sluice(&["policy", "check", "--json"]).exits(1).json()["errors"];
        assert_eq!((&errors[0]["line"], &errors[0]["column"]), (&json!(5), &json!(12)));
    }
}

#[test]
fn what_pasting_leaves_behind_is_named() {
    let pasted = [
        (POLICY.replace("effect = ", "effect =\u{a0}"), "column 9 of this line is U+00A0"),
        (POLICY.replace("\"read\"", "“read”"), "a curly quote"),
        (format!("{POLICY}approve_when = \"args.a\u{a0}> 1\""), "not a plain space"),
        (format!("```toml\n{POLICY}```"), "a Markdown fence"),
    ];
    for (text, cause) in pasted {
        Folder::with(&[("policy.toml", &text)]).sluice(&["policy", "check"]).exits(1).says(cause);
    }
}

#[test]
fn a_policy_that_ends_too_soon_or_is_not_utf_8_gets_a_message() {
    let folder = Folder::with(&[("policy.toml", "pii_scope = \"\"\"never closed\n")]);
    folder.sluice(&["policy", "check"]).exits(1).says("policy.toml:");
    folder.write("policy.toml", b"\xff\xfe[\0");
    folder.sluice(&["policy", "check"]).exits(2).says("save it as UTF-8");
    folder.sluice(&["policy", "check", "absent.toml"]).exits(2).says("absent.toml cannot be read");
}

#[test]
fn a_policy_cannot_drive_the_terminal_through_its_own_mistakes() {
    let folder = Folder::with(&[("policy.toml", "\"\\u001b[2J\u{9b}\u{202e}\" = 1\n")]);
    let run = folder.sluice(&["policy", "check"]).exits(1).says(r"\u{1b}[2J");
    assert!(!run.stderr.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
}

#[test]
fn tool_names_are_checked_once_pins_are_saved_and_it_says_when_they_are_not() {
    let folder = Folder::with(&[("policy.toml", POLICY)]);
    folder.sluice(&["policy", "check"]).exits(0).says("not checked for notes");
    let pins = json!({"notes": {"get_notes": {"tool": {"name": "get_notes", "inputSchema": {"type": "object"}}}}});
    folder.write("policy.pins.json", pins.to_string());
    folder.sluice(&["policy", "check"]).exits(1).says("did you mean `get_notes`?").says("--save-pins");
}

#[test]
fn every_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        Folder::with(&[]).sluice(&["completions", shell]).exits(0).says("save-pins");
    }
}
