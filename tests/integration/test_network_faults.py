"""Links between daemons that damage or drop what they carry."""

from support import one, rows

from tests.harness.databases import free_port

SHUFFLED_JOIN = """SELECT /*+ SHUFFLE_HASH(a) */ count(*), max(a.s = b.s) FROM
    (SELECT id, md5(string(id)) AS s FROM range(0, 300000, 1, 6)) a
    JOIN (SELECT id, md5(string(id + 1)) AS s FROM range(0, 300000, 1, 6)) b USING (id)"""


def test_a_shuffle_that_is_damaged_on_the_network_runs_again(daemons):
    daemons.start_master()
    _, worker = daemons.add_workers(2, proxied=True)
    worker.inbound.bytes_to_flip = 1
    assert rows(daemons.session().sql(SHUFFLED_JOIN)) == [(300_000, False)]
    assert "checksum" in daemons.master.log()


def test_a_worker_that_only_its_peers_cannot_reach_is_left_out(daemons):
    daemons.start_master("--worker-timeout", 1)
    *_, worker = daemons.add_workers(3, proxied=True)
    worker.inbound.silence(lambda connection: connection > 0)
    assert rows(daemons.session().sql(SHUFFLED_JOIN)) == [(300_000, False)]
    assert "other workers cannot reach it" in daemons.master.log()


def test_a_worker_that_the_master_cannot_reach_is_told_so_and_gets_no_work(daemons):
    daemons.start_master()
    daemons.add_workers(1)
    daemons.start_worker("--advertise-port", free_port()).await_log("WORKER_UNREACHABLE")
    assert one(daemons.session().sql("SELECT count(*) FROM system.workers")) == 1
