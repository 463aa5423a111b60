"""A mock of EC2 on loopback: a new account, whose quota of spot instances is 0."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

QUOTA_ERROR = "Max spot instance count exceeded"
HEAD = "i-1"
HEAD_TAGS = {"ray-node-type": "head", "ray-user-node-type": "head", "ray-node-status": "up-to-date"}
RESPONSES = {
    "DescribeInstances": f"<reservationSet><item><instancesSet><item><instanceId>{HEAD}"
    "</instanceId><instanceState><name>running</name></instanceState><tagSet>"
    + "".join(f"<item><key>{k}</key><value>{v}</value></item>" for k, v in HEAD_TAGS.items())
    + "</tagSet></item></instancesSet></item></reservationSet>",
    "DescribeInstanceTypes": "<instanceTypeSet>{}</instanceTypeSet>".format(
        "".join(
            f"<item><instanceType>{name}</instanceType><vCpuInfo><defaultVCpus>8</defaultVCpus>"
            "</vCpuInfo><memoryInfo><sizeInMiB>32768</sizeInMiB></memoryInfo></item>"
            for name in ("m6i.xlarge", "g5.2xlarge")
        )
    ),
    "DescribeKeyPairs": "<keySet/>",
    "CreateKeyPair": "<keyName>key</keyName><keyMaterial>not a key</keyMaterial>",
    "DescribeSecurityGroups": "<securityGroupInfo><item><groupId>sg-1</groupId>"
    "<vpcId>vpc-1</vpcId></item></securityGroupInfo>",
    "DescribeSubnets": "<subnetSet><item><subnetId>subnet-1</subnetId><vpcId>vpc-1</vpcId>"
    "<state>available</state><mapPublicIpOnLaunch>true</mapPublicIpOnLaunch>"
    "<availabilityZone>us-west-2a</availabilityZone></item></subnetSet>",
}
ERRORS = {"RunInstances": ("MaxSpotInstanceCountExceeded", QUOTA_ERROR)}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.requests.append(request)
        action = request["Action"]
        code, message = ERRORS.get(action, ("InvalidAction", f"{action} was not expected"))
        error = f"<Errors><Error><Code>{code}</Code><Message>{message}</Message></Error></Errors>"
        self.send_response(200 if action in RESPONSES else 400)
        self.end_headers()
        self.wfile.write(f"<Response>{RESPONSES.get(action, error)}</Response>".encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def simulate_ec2():
    """Yields the requests so far, and the environment that sends all of boto3's calls here."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "made-up",
            "AWS_SECRET_ACCESS_KEY": "made-up",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        try:
            yield server.requests, variables
        finally:
            server.shutdown()
