"""What pages, the API and commands can ask of prediction. The numerical libraries load only in the jobs."""

from mining.prediction.services.activation import activate_model, managed_by, withdraw_model
from mining.prediction.services.scoring import read_work_list, score_here, start_scoring, work_lists
from mining.prediction.services.training import read_choice, start_training, train_here

__all__ = [
    "activate_model",
    "managed_by",
    "read_choice",
    "read_work_list",
    "score_here",
    "start_scoring",
    "start_training",
    "train_here",
    "withdraw_model",
    "work_lists",
]
