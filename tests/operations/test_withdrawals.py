from accounts.models import ApiToken, Letter
from accounts.tokens import create_token
from hospitals.gate import Gate
from operations.backups.withdrawals import Withdrawals, withdraw_again


def test_suspending_a_hospital_again_ends_its_staffs_tokens_and_mails_nobody(cast, settings):
    settings.SENDS_MAIL = True
    for person in (cast.doctor, cast.outsider):
        create_token(Gate(person), "Lab feed", may_write=False)
    withdraw_again(Withdrawals({}, [cast.hospital.registration_id], {}))
    assert [token.user for token in ApiToken.objects.all()] == [cast.outsider]
    assert not Letter.objects.exists()
