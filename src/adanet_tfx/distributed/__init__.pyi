from .options import PlacementStrategy as PlacementStrategy
from .options import ReplicationStrategy as ReplicationStrategy
from .options import RoundRobinStrategy as RoundRobinStrategy
from .workers import WorkerLostError as WorkerLostError
