import math

import pytest

from labelm_drivers import Identity, InstrumentError, ScpiGenerator, UnsafeSettingError

KEYSIGHT = b"Agilent Technologies, N5183B, MY62221294, B.01.96\n"
ROHDE = b"Rohde&Schwarz,SMB100A,1406.6000k02/101623,3.1.19.15-3.20.390.24\n"
ANAPICO = b"AnaPico AG,APSIN20G,321-03A100000-0263,0.4.134\n"
NO_ERROR = ("SYST:ERR?\n", b'+0,"No error"\n')
OFF = ("OUTP:STAT 0\n", "OUTP:STAT?\n", b"0\n")
ON = ("OUTP:STAT 1\n", "*OPC?\n", b"+1\n", *NO_ERROR, "OUTP:STAT?\n", b"1\n")
FIXED = ("FREQ:MODE CW\n", "POW:MODE FIX\n")
NEUTRAL = ("POW:OFFS?\n", b"0\n", "CORR:STAT?\n", b"OFF\n", "FREQ:OFFS?\n", b"0\n", "FREQ:MULT?\n", b"1\n")
NEUTRAL += ("POW:ALC:SOUR?\n", b"INTernal\n", "UNIT:POW?\n", b"DBM\n")
LACKS = (TimeoutError, "SYST:ERR?\n", b'-113,"Undefined header"\n', "*CLS\n")
PLAIN_CW = (*FIXED, "*CLS\n", "POW:OFFS?\n", *LACKS, *NEUTRAL[2:])
ROHDE_CW = ("OUTP:AMOD AUTO\n", "*CLS\n", *FIXED, "MOD:STAT 0\n", "*CLS\n")
KEYSIGHT_CW = (
    *("POW:ATT:AUTO ON\n", "*CLS\n", *FIXED, "OUTP:MOD 0\n", "POW:ALC 1\n", "*CLS\n", *NEUTRAL),
    *("POW:REF:STAT?\n", b"0\n", "FREQ:REF:STAT?\n", b"0\n", "POW:ALC?\n"),
)
NO_LIMIT = ("POW:LIM?\n", b"30\n")


def level(sent, read):
    return f"SOUR:POW {sent} dBm\n", "*OPC?\n", b"1\n", "SOUR:POW?\n", read


def setting(hz=b"+1.6968600000000E+10\n", dbm=b"-5.00000000E+000\n"):
    return ("SOUR:FREQ:CW 16968600000\n", *level("-5.00", dbm), "SOUR:FREQ:CW?\n", hz)


@pytest.fixture
def connected(scripted):
    def connect(identity, *script):
        link = scripted("*IDN?\n", identity, "*CLS\n", *script)
        generator = ScpiGenerator(resource="ASRL1::INSTR", max_power_dbm=0, link=link)
        generator.connect()
        return generator

    return connect


def test_connecting_strips_the_identity_clears_old_errors_and_sets_nothing(scripted):
    link = scripted("*IDN?\n", KEYSIGHT, "*CLS\n")
    generator = ScpiGenerator(resource="ASRL1::INSTR", max_power_dbm=0, link=link)
    assert generator.connect() == Identity("Agilent Technologies", "N5183B", "MY62221294", "B.01.96")


@pytest.mark.parametrize(
    ("identity", "preparation"),
    [
        (KEYSIGHT, (*KEYSIGHT_CW, b"1\n")),
        (ROHDE, (*ROHDE_CW, *NEUTRAL, *NO_LIMIT)),
        (ANAPICO, PLAIN_CW),
    ],
)
def test_the_output_comes_on_only_after_every_digit_is_read_back(connected, identity, preparation):
    generator = connected(identity, *OFF, *preparation, *setting(), *NO_ERROR, *ON)
    generator.switch_on(16.9686, -5)
    assert (
        generator.settings().items() >= {"frequency_ghz": 16.9686, "power_dbm": -5, "output_on": True}.items()
    )


@pytest.mark.parametrize(
    ("ghz", "dbm"), [(17, 0.01), (17, math.nan), (17, -math.inf), (math.nan, -5), (0, -5)]
)
def test_an_unsafe_setting_sends_nothing(connected, ghz, dbm):
    with pytest.raises(UnsafeSettingError, match="Nothing was sent"):
        connected(KEYSIGHT).switch_on(ghz, dbm)


@pytest.mark.parametrize(
    ("read_back", "complaint"),
    [
        ({"hz": b"13000000000\n"}, "13 GHz"),
        ({"hz": b"16968610000\n"}, "16.96861 GHz"),
        ({"dbm": b"20\n"}, "20 dBm"),
    ],
)
def test_a_setting_that_was_not_taken_leaves_the_output_off(connected, read_back, complaint):
    generator = connected(ANAPICO, *OFF, *PLAIN_CW, *setting(**read_back))
    with pytest.raises(InstrumentError, match=complaint):
        generator.switch_on(16.9686, -5)


def test_a_level_rounded_to_the_generators_step_is_recorded_as_it_is(connected):
    generator = connected(ANAPICO, *OFF, *PLAIN_CW, *setting(dbm=b"-5.02\n"), *NO_ERROR, *ON)
    generator.switch_on(16.9686, -5)
    assert generator.settings()["power_dbm"] == -5.02


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ((NEUTRAL[0], b"-10\n"), "offset of -10 dB"),
        ((*NEUTRAL[:3], b"1\n"), "correction on"),
        ((*NEUTRAL[:5], b"1000000\n"), "frequency offset"),
        ((*NEUTRAL[:7], b"2\n"), "multiplier of 2"),
        ((*NEUTRAL[:9], b"EXT\n"), r"external levelling \(EXT\)"),
        ((*NEUTRAL[:11], b"V\n"), "V as its unit of power"),
        ((*NEUTRAL, "POW:LIM?\n", b"-8\n"), "-8 dBm"),
    ],
)
def test_what_read_back_would_hide_is_refused(connected, script, complaint):
    with pytest.raises(UnsafeSettingError, match=complaint):
        connected(ROHDE, *OFF, *ROHDE_CW, *script).switch_on(16.9686, -5)


def test_a_generator_with_no_choice_of_detector_or_unit_is_switched_on(connected):
    lacks_both = (*PLAIN_CW[:-4], "POW:ALC:SOUR?\n", *LACKS, "UNIT:POW?\n", *LACKS)
    generator = connected(ANAPICO, *OFF, *lacks_both, *setting(), *NO_ERROR, *ON)
    generator.switch_on(16.9686, -5)
    assert generator.settings()["output_on"]


def test_a_level_control_that_stays_off_is_refused(connected):
    with pytest.raises(UnsafeSettingError, match="ALC"):
        connected(KEYSIGHT, *OFF, *KEYSIGHT_CW, b"0\n").switch_on(16.9686, -5)


@pytest.mark.parametrize("then", [b"-10\n", b'+0,"No error"\n', b'-410,"Query INTERRUPTED"\n'])
def test_a_late_or_lost_answer_is_not_taken_for_a_setting_that_the_model_lacks(connected, then):
    with pytest.raises(InstrumentError, match=r"stray reply|no whole reply"):
        connected(ANAPICO, *OFF, *PLAIN_CW[:6], then).switch_on(17, -5)


def test_a_question_that_the_model_lacks_is_waited_for_only_once(connected):
    rest = (*setting(), *NO_ERROR, *ON)
    generator = connected(ANAPICO, *OFF, *PLAIN_CW, *rest, *OFF, *FIXED, "*CLS\n", *NEUTRAL[2:], *rest)
    generator.switch_on(16.9686, -5)
    generator.switch_on(16.9686, -5)
    assert generator.settings()["output_on"]


def test_a_level_that_reads_back_just_above_the_limit_leaves_the_output_off(connected):
    generator = connected(ANAPICO, *OFF, *PLAIN_CW, *setting(dbm=b"-4.98\n"))
    generator.max_power_dbm = -5
    with pytest.raises(InstrumentError, match=r"-4\.98 dBm"):
        generator.switch_on(16.9686, -5)


def test_a_rohde_attenuator_is_held_within_its_own_range_and_freed_beyond_it_and_at_the_end(connected):
    def change(text, *attenuator):
        return (*ON[-2:], *NO_ERROR, *NO_LIMIT, *attenuator, *level(text, text.encode()), *ON[-4:])

    hold = ("OUTP:AMOD FIX\n", "*CLS\n", "OUTP:AFIX:RANG:LOW?\n", b"-20\n", "OUTP:AFIX:RANG:UPP?\n", b"-4\n")
    free = ROHDE_CW[:2]
    generator = connected(
        *(ROHDE, *OFF, *ROHDE_CW, *NEUTRAL, *NO_LIMIT, *setting(), *NO_ERROR, *ON),
        *(*change("-15.01", *hold), *change("-3.00", *free), *change("-6.00", *hold), *OFF, *free),
    )
    generator.switch_on(16.9686, -5)
    for dbm in (-15.01, -3, -6):
        generator.set_level(dbm)
        assert generator.settings()["power_dbm"] == dbm
    generator.switch_off()


@pytest.mark.parametrize(
    "trouble", [("SYST:ERR?\n", b'501,"Unleveled"\n', *NO_ERROR), (*NO_ERROR, "OUTP:STAT?\n", b"0\n")]
)
def test_trouble_with_the_output_on_switches_it_off_and_is_not_to_be_retried(connected, trouble):
    generator = connected(ANAPICO, *OFF, *PLAIN_CW, *setting(), *NO_ERROR, *ON[:3], *trouble, *OFF)
    with pytest.raises(UnsafeSettingError):
        generator.switch_on(16.9686, -5)


def test_a_link_that_died_while_idle_does_not_leave_the_output_on(connected):
    anew = ("*IDN?\n", KEYSIGHT, "*CLS\n", *OFF)
    connected(KEYSIGHT, *OFF[:2], TimeoutError, *anew).switch_off()


def test_every_queued_error_is_reported_and_the_output_stays_off(connected):
    errors = ("SYST:ERR?\n", b'-222,"Data out of range"\n', "SYST:ERR?\n", b'508,"Unlocked"\n', *NO_ERROR)
    with pytest.raises(InstrumentError, match=r"the-address.*-222.*508"):
        connected(ANAPICO, *OFF, *PLAIN_CW, *setting(), *errors).switch_on(16.9686, -5)


def test_an_error_queue_that_never_empties_is_given_up(connected):
    generator = connected(ANAPICO, *OFF, *PLAIN_CW, *setting(), *("SYST:ERR?\n", b'508,"Unlocked"\n') * 40)
    with pytest.raises(InstrumentError, match="Unlocked"):
        generator.switch_on(16.9686, -5)


def test_an_output_that_stays_on_is_reported(connected):
    stays_on = (*OFF[:2], b"1\n")
    with pytest.raises(InstrumentError, match="still on"):
        connected(KEYSIGHT, *stays_on, *stays_on).switch_off()


def test_a_generator_that_no_longer_answers_is_still_told_to_switch_off(connected):
    mute = ("*IDN?\n", TimeoutError)
    generator = connected(KEYSIGHT, "OUTP:STAT?\n", TimeoutError, *mute, *(OFF[0], *mute) * 2)
    with pytest.raises(InstrumentError):
        generator.is_on()
    with pytest.raises(InstrumentError):
        generator.switch_off()


@pytest.mark.parametrize(("failure", "raised"), [(TimeoutError, InstrumentError), (KeyboardInterrupt,) * 2])
def test_a_late_reply_does_not_confirm_the_switch_off(connected, failure, raised):
    generator = connected(KEYSIGHT, "OUTP:STAT?\n", failure, "*IDN?\n", b"1\n", KEYSIGHT, "*CLS\n", *OFF)
    with pytest.raises(raised):
        generator.is_on()
    generator.switch_off()


def test_the_identities_and_marks_of_failed_attempts_are_not_taken_for_the_latest(scripted):
    first = ("*IDN?\n", TimeoutError)
    second = ("*IDN?\n", KEYSIGHT, "*OPC?\n", TimeoutError)
    stale_then_own = (KEYSIGHT, "*OPC?\n", b"1\n", "*OPC?\n", KEYSIGHT, b"1\n", b"1\n")
    link = scripted(*first, *second, "*IDN?\n", *stale_then_own, "*CLS\n", "OUTP:STAT?\n", b"0\n")
    generator = ScpiGenerator(resource="ASRL1::INSTR", max_power_dbm=0, link=link)
    for _ in range(2):
        with pytest.raises(InstrumentError):
            generator.connect()
        assert not link.is_open
        generator.close()
    generator.connect()
    assert generator.is_on() is False


def test_an_identity_without_commas_is_quoted(scripted):
    link = scripted("*IDN?\n", b"NEWPORT 1936-R v1.2.4\n", TimeoutError)
    with pytest.raises(InstrumentError, match=r"answered \*IDN\? with 'NEWPORT 1936-R"):
        ScpiGenerator(resource="ASRL1::INSTR", max_power_dbm=0, link=link).connect()


def test_a_closed_generator_is_not_reopened_behind_the_users_back(connected):
    generator = connected(KEYSIGHT)
    generator.close()
    with pytest.raises(InstrumentError, match="not connected"):
        generator.switch_off()
