from reconciler.aws.instance_types import machine_of
from reconciler.model.machines import allocatable, find_machine, kubelet_config, machine_names
from reconciler.model.quantities import MIB, parse_amount
from tests.support.aws import machines as truth


def test_an_m5_large_has_its_well_known_figures():
    machine = find_machine("m5.large")
    offer = allocatable(machine)
    assert (offer["cpu"], offer["memory"] // MIB, offer["pods"], machine.usd_per_hour()) == (1930, 6903, 29, 0.096)


def test_the_table_says_what_ec2_would():
    for name in machine_names():
        assert allocatable(find_machine(name)) == allocatable(machine_of(truth.INSTANCE_TYPES[name]))
        assert find_machine(name).usd_per_hour("spot") > 0


def test_no_prediction_promises_more_than_the_node_has():
    for name in machine_names():
        predicted, real = allocatable(find_machine(name)), truth.allocatable(name)
        assert (predicted["cpu"], predicted["pods"]) == (real["cpu"], real["pods"])
        assert predicted["memory"] <= max(real["memory"], 0) * MIB


def test_the_kubelet_s_settings_give_the_allocatable_of_a_default_eks_node():
    config, capacity = kubelet_config(find_machine("c6i.4xlarge")), truth.capacity("c6i.4xlarge")
    kept = [config["kubeReserved"]["memory"], config["evictionHard"]["memory.available"]]
    assert truth.allocatable("c6i.4xlarge") == capacity | {
        "cpu": capacity["cpu"] - parse_amount("cpu", config["kubeReserved"]["cpu"]),
        "memory": capacity["memory"] - sum(parse_amount("memory", text) for text in kept) // MIB,
        "pods": config["maxPods"],
    }
