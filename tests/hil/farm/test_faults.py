"""The real-board path, with stand-ins that fail on demand."""

import socket
import threading

import pytest

import hil
from hil.farm.events import read_events
from hil.farm.hosts.local import ThisProcess
from hil.farm.ledger import Ledger
from tests.hil.toy_model import assert_exact, spin, target, toy_job

BRIEF = "1s"  # for tests that wait a silence out; a slow host then only causes more remedies


def open_pool(farm, folder):
    return hil.Pool(target(), farm, folder, make_hosts=ThisProcess)


def finish(pool, *jobs):
    tickets = [pool.submit(job) for job in jobs]
    done = []
    while pool.pending:
        done += pool.wait(0.1)
    assert sorted(ticket for ticket, _ in done) == tickets
    return [measurement for _, measurement in sorted(done, key=lambda item: item[0])]


def kinds(folder, station="left"):
    return [event.kind for event in read_events(folder) if event.station == station]


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize(
    ("fault", "remedy", "actions"),
    [
        ("dropped byte", "repeat", ["flash"]),
        ("corrupt byte", "repeat", ["flash"]),
        ("dropped request byte", "repeat", ["flash"]),
        ("corrupt request byte", "repeat", ["flash"]),
        ("vanishing port", "retry", ["flash"]),
        ("failed flash", "retry", ["flash", "flash"]),
    ],
)
def test_a_brief_fault_gets_the_mildest_remedy(shelf, write_farm, tmp_path, fault, remedy, actions):
    shelf[0].faults.add(fault)
    with open_pool(write_farm(shelf[0]), tmp_path) as pool:
        (measurement,) = finish(pool, toy_job())
    assert_exact(toy_job(), measurement)
    assert measurement.cycles == 2779
    assert set(kinds(tmp_path)) == {"erase", remedy}
    assert shelf[0].actions == actions
    assert remedy in measurement.log


def test_noise_at_boot_costs_no_flash(shelf, write_farm):
    shelf[0].faults.add("boot noise")
    assert_exact(toy_job(), hil.run_job(target(), toy_job(), write_farm(shelf[0])))
    assert (shelf[0].actions, shelf[0].faults) == (["flash"], set())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "actions"),
    [
        ("silent until reset", ["flash", "reset"]),
        ("silent until power cycle", ["flash", "reset", "power-cycle"]),
    ],
)
def test_silence_is_answered_in_steps(shelf, write_farm, fault, actions):
    shelf[0].faults.add(fault)
    assert_exact(toy_job(), hil.run_job(target(), toy_job(), write_farm(shelf[0], timeout=BRIEF)))
    assert shelf[0].actions[: len(actions)] == actions


def test_a_reply_from_the_last_build_is_not_taken_for_this_ones(shelf, write_farm):
    with hil.Bench(target(), write_farm(shelf[0])) as bench:
        first = bench.run(toy_job())
        shelf[0].faults.add("ignored flash")
        second = bench.run(toy_job(spin(50)))
    assert f"build {first.build_id} answers in place of {second.build_id}" in second.log
    assert second.cycles > first.cycles + 400


@pytest.mark.slow
def test_a_build_that_silences_the_only_board_is_blamed_and_the_board_is_not(shelf, write_farm):
    farm = write_farm(shelf[0].farm_entry(power_cycle=None), timeout=BRIEF)
    uart_off = "*(volatile uint32_t *)0x40008000 = 0;"
    measurement = hil.run_job(target(), toy_job(uart_off), farm)
    assert measurement.fault == "build"
    assert "the board runs a known-good one" in measurement.error
    assert Ledger(farm.settings.boards[0]).read().problem is None


@pytest.mark.slow
def test_a_bad_board_is_quarantined_and_its_trials_go_to_another(shelf, write_farm, tmp_path):
    shelf[0].faults.add("dead counter")
    jobs = [toy_job(spin(count)) for count in (1, 50, 2)]
    with open_pool(write_farm(*shelf, quarantine="1h"), tmp_path) as pool:
        measurements = []
        while "quarantine" not in kinds(tmp_path):
            measurements += finish(pool, *jobs)
    assert {(m.ok, m.station) for m in measurements} == {(True, "right")}
    assert "quarantine ×1" in hil.summarise_events(tmp_path)[0]


@pytest.mark.slow
def test_a_quarantined_board_is_tried_again(shelf, write_farm, tmp_path):
    shelf[0].faults.add("dead counter")
    with open_pool(write_farm(shelf[0], quarantine="0.1s"), tmp_path) as pool:
        pool.submit(toy_job())
        while "quarantine" not in kinds(tmp_path):
            assert pool.wait(0.05) == []
        shelf[0].faults.clear()
        while not (done := pool.wait(0.1)):
            pass
    assert_exact(toy_job(), done[0][1])
    assert "back" in kinds(tmp_path)


@pytest.mark.slow
def test_with_no_board_left_the_pool_waits_and_then_stops(shelf, write_farm, tmp_path):
    shelf[0].faults.add("dead counter")
    farm = write_farm(shelf[0], quarantine="1h", wait_for_boards="0.3s")
    stopped = pytest.raises(hil.FarmExhausted, match=r"No board has worked.*left.*counter is dead")
    with open_pool(farm, tmp_path) as pool, stopped:
        finish(pool, toy_job())
    assert kinds(tmp_path, "farm") == ["wait"]


def test_a_job_that_no_board_finishes_is_lost_and_not_failed(shelf, write_farm, tmp_path):
    class LosesWorkers(ThisProcess):
        def station(self, board, slot):
            station = super().station(board, slot)
            station._judge = lambda *_: (_ for _ in ()).throw(OSError("the worker died"))
            return station

    farm = write_farm(shelf[0], quarantine="1ms")
    with hil.Pool(target(), farm, tmp_path, make_hosts=LosesWorkers) as pool:
        (measurement,) = finish(pool, toy_job())
    assert (measurement.fault, measurement.cycles) == ("farm", 0)
    assert "the worker died" in measurement.error


def test_the_erase_budget_holds_across_resumes(shelf, write_farm, tmp_path):
    farm = write_farm(shelf[0], erase_budget=3)
    with open_pool(farm, tmp_path) as pool:
        finish(pool, toy_job(spin(1)), toy_job(spin(2)))
    with open_pool(farm, tmp_path) as pool:
        assert finish(pool, toy_job(spin(50)))[0].ok
        with pytest.raises(hil.FarmExhausted, match="Raise erase_budget"):
            finish(pool, toy_job())
    assert shelf[0].actions == ["flash"] * 3
    assert Ledger(farm.settings.boards[0]).read().erases == 3


def test_a_board_has_one_user_at_a_time(shelf, write_farm):
    farm = write_farm(*shelf)
    with hil.Bench(target(), farm) as first, hil.Bench(target(), farm) as second:
        assert [bench.run(toy_job()).station for bench in (first, second)] == ["left", "right"]
        with pytest.raises(hil.FarmExhausted, match=r"left: in use by .*process \d+"):
            hil.run_job(target(), toy_job(), farm)
    assert hil.run_job(target(), toy_job(), farm).station == "left"


@pytest.mark.slow
def test_a_full_disk_is_waited_out_and_then_stops_the_pool(shelf, write_farm, tmp_path):
    class FullDisk(ThisProcess):
        failures = 1

        def build(self, target, job):
            FullDisk.failures -= 1
            if FullDisk.failures >= 0:
                with open("/dev/full", "w") as file:  # noqa: PTH123
                    file.write("x")
            return super().build(target, job)

    farm = write_farm(shelf[0], wait_for_boards="3s")
    with hil.Pool(target(), farm, make_hosts=FullDisk) as pool:
        assert finish(pool, toy_job())[0].ok
        FullDisk.failures = 1000
        with pytest.raises(hil.FarmExhausted, match="No space left on device"):
            finish(pool, toy_job())


def test_a_missing_flasher_is_named(shelf, write_farm):
    farm = write_farm(shelf[0].farm_entry(flasher={"command": ["no-such-flasher", "{elf}"]}))
    with pytest.raises(hil.HilError, match="no-such-flasher cannot be run"):
        hil.run_job(target(), toy_job(), farm)


@pytest.mark.parametrize("scheme", ["socket", "rfc2217"])
def test_a_port_may_be_a_url(shelf, write_farm, scheme):
    import serial
    from serial import rfc2217

    class Port(serial.Serial):  # A pseudo-terminal has no modem lines.
        cts = dsr = ri = cd = dtr = rts = False

    def bridge():
        connection = server.accept()[0]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(0.005)
        with connection, Port(str(shelf[0].port), timeout=0) as port:
            telnet = None
            if scheme == "rfc2217":
                telnet = rfc2217.PortManager(port, connection.makefile("wb", buffering=0))
            while True:
                reply = port.read(4096)
                connection.sendall(b"".join(telnet.escape(reply)) if telnet else reply)
                try:
                    request = connection.recv(4096)
                except TimeoutError:
                    continue
                if not request:
                    return
                port.write(b"".join(telnet.filter(request)) if telnet else request)

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=bridge, daemon=True)
        thread.start()
        url = f"{scheme}://127.0.0.1:{server.getsockname()[1]}"
        measurement = hil.run_job(target(), toy_job(), write_farm(shelf[0].farm_entry(port=url)))
        thread.join()
    assert_exact(toy_job(), measurement)


def test_each_job_goes_to_a_board_of_its_kind(shelf, write_farm, tmp_path):
    other = {"name": "virtual", "board": "nucleo-u575zi", "renode": True}
    farm, targets = write_farm(shelf[0].farm_entry(), other), [target(), target("nucleo-u575zi")]
    with hil.Pool(targets, farm, tmp_path, make_hosts=ThisProcess) as pool:
        tickets, done = [pool.submit(toy_job(), each) for each in targets], {}
        while pool.pending:
            done |= pool.wait(0.1)
    stations = [(done[ticket].station, done[ticket].timing) for ticket in tickets]
    assert stations == [("left", "measured"), ("virtual", "modelled")]
    for measurement in done.values():
        assert_exact(toy_job(), measurement)
