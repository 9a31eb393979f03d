from tests.support.pulumi_mocks import run_stack


def test_the_webhook_is_a_second_container_of_the_same_image_that_the_service_reaches(cluster_stack):
    deployment = cluster_stack.one("Deployment")
    template, service = deployment["spec"]["template"], cluster_stack.one("Service")["spec"]
    reconciler, webhook = template["spec"]["containers"]
    assert (webhook["image"], webhook["args"][0]) == (reconciler["image"], "webhook")
    assert service["selector"].items() <= template["metadata"]["labels"].items()
    assert service["ports"][0]["targetPort"] == webhook["ports"][0]["name"]
    assert {cluster_stack.one("Secret"), cluster_stack.one("MutatingWebhookConfiguration")} <= deployment.prerequisites


def test_a_deploy_never_resets_the_certificate(cluster_stack):
    assert not cluster_stack.one("Secret").inputs.keys() & {"data", "stringData"}
    webhooks = cluster_stack.one("MutatingWebhookConfiguration")["webhooks"]
    assert [list(webhook["clientConfig"]) for webhook in webhooks] == [["service"], ["service"]]


def test_with_vertical_scaling_off_there_is_no_webhook():
    declared = run_stack("{cluster: {name: running, existing: true}, autoscaler: {image: t:1, settings: {vpa: false}}}")
    assert len(declared.one("Deployment")["spec"]["template"]["spec"]["containers"]) == 1
    assert not declared.all("MutatingWebhookConfiguration")
