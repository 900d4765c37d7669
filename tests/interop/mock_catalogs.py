"""An Iceberg REST catalog in memory, and models of how hosted ones differ from it."""

import json
import uuid
from urllib.parse import parse_qsl, quote, urlsplit

from interop.mocks import Mock, Reply, is_signed


def reply(body: object, status: int = 200) -> Reply:
    return Reply(status, json.dumps(body), {"Content-Type": "application/json"})


def refusal(status: int, kind: str, message: str = "as the test asked") -> Reply:
    return reply({"error": {"code": status, "type": kind, "message": message}}, status)


class Catalog(Mock):
    """Open to all, with one writer, whose requirements are taken to hold."""

    warehouse = None
    prefix = ""

    def __init__(self):
        super().__init__()
        self.tables = {}
        self.has_namespace = False

    def deny(self, request):
        return None

    def locate(self, table):
        """A new table's location, or a refusal."""
        return table["location"]

    def serve(self, request):
        if denial := self.deny(request):
            return denial
        path = urlsplit(request.target).path
        if path == "/v1/config":
            if request.query.get("warehouse") != self.warehouse:
                return refusal(400, "BadRequestException", "Please specify a warehouse")
            return reply({"defaults": {}, "overrides": self.overrides()})
        namespaces = f"/v1/{self.prefix}/namespaces".replace("//", "/")
        if path == namespaces:
            self.has_namespace = True
            return reply(json.loads(request.body))
        if not path.startswith(f"{namespaces}/default/tables"):
            return Reply(404, "no such route")
        if path.endswith("/tables"):
            return self.create(json.loads(request.body))
        name = path.rpartition("/")[2]
        if name not in self.tables:
            return refusal(404, "NoSuchTableException")
        for update in json.loads(request.body)["updates"] if request.body else []:
            self.apply(self.tables[name], update)
        return self.describe(name)

    def overrides(self):
        return {"prefix": self.prefix} if self.prefix else {}

    def describe(self, name):
        location = f"{self.tables[name]['location']}/metadata/current.metadata.json"
        return reply({"metadata-location": location, "metadata": self.tables[name], "config": {}})

    def create(self, table):
        if not self.has_namespace:
            return refusal(404, "NoSuchNamespaceException")
        location = self.locate(table)
        if isinstance(location, Reply):
            return location
        spec = table["partition-spec"]
        self.tables[table["name"]] = {
            "format-version": int(table["properties"].pop("format-version")),
            "table-uuid": str(uuid.uuid4()),
            "location": location,
            "last-sequence-number": 0,
            "last-updated-ms": 0,
            "last-column-id": len(table["schema"]["fields"]),
            "schemas": [table["schema"]],
            "current-schema-id": 0,
            "partition-specs": [spec],
            "default-spec-id": 0,
            "last-partition-id": 999 + len(spec["fields"]),
            "sort-orders": [{"order-id": 0, "fields": []}],
            "default-sort-order-id": 0,
            "properties": table["properties"],
            "snapshots": [],
            "refs": {},
        }
        return self.describe(table["name"])

    def apply(self, table, update):
        match update["action"]:
            case "add-snapshot":
                table["snapshots"].append(update["snapshot"])
                table["last-sequence-number"] = update["snapshot"]["sequence-number"]
            case "set-snapshot-ref":
                table["current-snapshot-id"] = update["snapshot-id"]
                table["refs"]["main"] = {"snapshot-id": update["snapshot-id"], "type": "branch"}
            case "set-properties":
                table["properties"] |= update["updates"]
            case "remove-snapshots":
                gone = update["snapshot-ids"]
                table["snapshots"] = [s for s in table["snapshots"] if s["snapshot-id"] not in gone]
            case action:
                raise NotImplementedError(action)


class Issuer(Mock):
    """An OAuth2 token endpoint, which repeats a request that it refuses."""

    def __init__(self):
        super().__init__()
        self.client = {"client_id": "the-client", "client_secret": "hidden+/&=:%"}
        self.scope = "PRINCIPAL_ROLE:ALL"
        self.lifetime_s = 3600
        self.issued = 0
        self.valid = set()

    def serve(self, request):
        assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
        form = dict(parse_qsl(request.body.decode()))
        if form.pop("scope") != self.scope:
            return reply({"error": "invalid_scope"}, 400)
        if form != self.client | {"grant_type": "client_credentials"}:
            echo = f"{form['client_secret']} {request.body.decode()[-40:]}"
            return reply({"error": "invalid_client", "error_description": echo}, 401)
        self.issued += 1
        self.valid.add(token := f"hidden-token-{self.issued}")
        return reply({"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime_s})


class Polaris(Catalog):
    """Keeps a table inside its namespace's location. Lakekeeper's configuration has the URL."""

    warehouse = "the lake+1"
    prefix = "the-lake"

    def __init__(self, issuer, elsewhere):
        super().__init__()
        self.issuer = issuer
        self.elsewhere = elsewhere

    def overrides(self):
        return super().overrides() | dict.fromkeys(["uri", "oauth2-server-uri"], self.elsewhere)

    def deny(self, request):
        if request.path == "/v1/oauth/tokens":
            return self.issuer.serve(request)
        sent = request.headers.get("Authorization", "")
        if sent.removeprefix("Bearer ") not in self.issuer.valid:
            return refusal(401, "NotAuthorizedException", sent)

    def locate(self, table):
        own = f"s3://lake/polaris/default/{table['name']}"
        if table.get("location", own) != own:
            return refusal(403, "ForbiddenException", "Invalid locations")
        return own


class Glue(Catalog):
    """Checks signatures, and needs to be given a location."""

    service = "glue"
    region = "eu-west-1"
    warehouse = "111122223333"
    prefix = f"catalogs/{warehouse}"

    def __init__(self, credentials):
        super().__init__()
        self.credentials = credentials

    def deny(self, request):
        if not is_signed(request, self.credentials, self.region, self.service):
            return reply({"message": f"Bad: {request.headers['x-amz-security-token']}"}, 403)

    def locate(self, table):
        return table.get("location") or refusal(400, "InvalidInputException", "No location")


class S3Tables(Glue):
    """Gives a table a bucket of its own."""

    service = "s3tables"
    warehouse = "arn:aws:s3tables:eu-west-1:111122223333:bucket/tables"
    prefix = quote(warehouse, "")
    bucket = "0a1b-2c3d--table-s3"

    def locate(self, table):
        return refusal(400, "bad_request") if "location" in table else f"s3://{self.bucket}"
