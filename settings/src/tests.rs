use super::*;

fn from(variables: &[(&str, &str)]) -> Result<Settings, SettingsError> {
    Settings::from_variables(variables.iter().map(|&(name, value)| (name.into(), value.into())))
}

#[test]
fn the_table_states_the_real_defaults() {
    for row in TABLE {
        assert_eq!(from(&[(&row.variable(), row.default)]), Ok(Settings::default()), "{}", row.name);
    }
}

#[test]
fn values_are_read_as_people_type_them() {
    let typed = from(&[
        ("HEADWAY_WAIT", " Poll\r\n"),
        ("HEADWAY_PROGRESS", "Dedicated : 3, 0-1,3"),
        ("HEADWAY_UNMATCHED_LIMIT", "2 MiB"),
        ("HEADWAY_TIMEOUT", "1.5s"),
        ("HEADWAY_TRANSPORT", ""),
        ("HEADWAY_TRACE", "My Traces"),
        ("HEADWAY_ROOT", "/opt/headway"),
        ("PATH", "/bin"),
    ]);
    let expected = Settings {
        wait: Wait::Poll,
        progress: Progress::Dedicated(vec![3, 0, 1]),
        unmatched_limit: 2 << 20,
        timeout: Some(Duration::from_millis(1500)),
        trace: Some("My Traces".into()),
        ..Settings::default()
    };
    assert_eq!(typed, Ok(expected));
}

#[test]
fn a_misspelt_name_gets_the_nearest() {
    for (typed, meant) in [("HEADWAY_PROGRES", "HEADWAY_PROGRESS"), ("HEADWAY_WIAT", "HEADWAY_WAIT")] {
        let message = from(&[(typed, "x")]).unwrap_err().to_string();
        assert!(message.contains(typed) && message.contains(&format!("mean {meant}?")), "{message}");
    }
}

#[test]
fn a_bad_value_gets_the_valid_ones_in_one_line_and_changes_nothing() {
    let mut settings = from(&[("HEADWAY_WAIT", "sleep")]).unwrap();
    let before = settings.clone();
    let message = settings.set("wait", "sp\nin").unwrap_err().to_string();
    assert_eq!(message, r#"HEADWAY_WAIT="sp\nin" is not valid; use adaptive, poll or sleep"#);
    for (name, value) in [
        ("progress", "dedicated:"),
        ("progress", "dedicated:3-1"),
        ("progress", "dedicated:0-99999999999"),
        ("progress", "manual:1"),
        ("ports", "0-10"),
        ("ports", "9-8"),
        ("ports", "65536"),
        ("link_timeout", "0"),
        ("timeout", "-1"),
        ("timeout", "nan"),
        ("timeout", "5ms"),
        ("lanes", "0"),
        ("lanes", "65"),
        ("unmatched_limit", "1.5G"),
        ("unmatched_limit", "99999999999999G"),
    ] {
        assert!(settings.set(name, value).is_err(), "{name}={value}");
    }
    assert_eq!(settings, before);
}

#[test]
fn core_lists_round_trip() {
    assert_eq!(format_cores(&cores("0,1,2,5,7-8").unwrap()), "0-2,5,7-8");
}
