"""An admission through the API."""

from tests.records.ward import ARRIVED


def test_the_api_takes_an_admission_from_arrival_to_follow_up(api, empty_ward):
    def send(method, path, body=None, status=200):
        response = api.send(method, f"patients/{empty_ward.patient.pk}/{path}", body)
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    def troponin(value, **more):
        return {"values": [{"variable": "hs_troponin_t", "value": value, "unit": "ng/L", **more}]}

    start = {"number": "A1", "times": {"arrived_at": ARRIVED, "call_at": "22:31", "onset_at": "unknown"}}
    made = send("post", "admissions/", start | troponin(52), 201)
    assert "number" in send("post", "admissions/", start, 400)
    own = f"admissions/{made['id']}/"
    late = {"times": {"wire_at": "2025-12-20 00:05"}}
    assert '"confirmed": true' in send("patch", own, late, 400)["times"]["wire_at"][0]
    send("patch", f"{own}stages/reperfusion/", {"times": {"wire_at": "0005"}, "version": made["version"]})
    assert send("patch", own, {"times": {"wire_at": "0010"}, "version": made["version"]}, 409)["values"]
    assert "hs_troponin_t" in send("patch", f"{own}stages/stay/", troponin(4000), 400)["values"]
    for value in (4000, 4810):
        stay = send("patch", f"{own}stages/stay/", troponin(value, at="2025-11-21 05:35"))
    assert ([each["value"] for each in stay["values"]], stay["missing"][0]) == (["4810"], "lvef")
    contact = send("patch", f"{own}follow-ups/30-days/", {"date": "2025-12-20", "status": "alive"})

    moved = send("post", f"{own}move/", {"date": "2025-11-19"})
    assert moved["delays"] == {"door_to_wire": 55, "call_to_wire": 94}
    assert (moved["times"]["wire_at"], moved["times"]["onset_at"]) == ("2025-11-20T00:05+00:00", "unknown")
    (moments,) = moved["moments"]
    assert (moments["on_arrival"]["value"], moments["peak"]["at"]) == ("52", "2025-11-20 05:35")
    assert moved["follow_ups"]["30-days"]["id"] == contact["id"]
    assert send("get", "admissions/")["results"] == [moved]
    kinds = [visit["kind"] for visit in send("get", "visits/")["results"]]
    assert kinds == ["clinic_visit", "admission", "follow_up"]
    send("patch", own, {"times": {"call_at": None}} | troponin(None))
    assert [entry.text for entry in empty_ward.stay.results("hs_troponin_t")] == ["4810"]
    assert not empty_ward.stay.results("call_at")
    send("delete", own, status=204)
    send("get", own, status=404)
