package simulation

// situation is something that the seeds must reach, or the simulation would pass for want of trying.
type situation string

// coverage counts the histories that have reached each.
type coverage map[situation]int

var situations []situation

func required(text string) situation {
	situations = append(situations, situation(text))
	return situation(text)
}

var (
	faultlessRun              = required("a history with no fault")
	duplicateDropped          = required("a duplicate is dropped")
	idsExpired                = required("ids expire")
	repeatCountedLate         = required("a copy passes as late")
	overusedIDPassed          = required("a record passes since its id is overused")
	keyReset                  = required("a tombstone lets a copy through")
	checkpointUsed            = required("an owner starts from a checkpoint")
	diskTooOld                = required("a checkpoint is older than the log")
	trimmedLogReplayed        = required("a trimmed log is replayed")
	trimForgotten             = required("Kafka forgets a trim")
	logBeganAtStaleSnapshot   = required("a log begins at a snapshot that has not counted")
	stoppedCleanly            = required("an owner drains")
	commitInParts             = required("a commit takes several records")
	commitBehindBarrier       = required("a commit lands behind a newer owner's barrier")
	gapRead                   = required("a record of the log lands past its place")
	zombieShutOut             = required("a zombie learns that it is one")
	laneTakenBack             = required("a zombie's barrier shuts out the rightful owner")
	laneKeptThroughRebalance  = required("a process keeps its lane through a rebalance")
	zombieSent                = required("a zombie sends a batch")
	acknowledgementReadLate   = required("an owner pauses before it reads an acknowledgement")
	leaseRanOut               = required("a lease ends before a batch leaves")
	planResumed               = required("an owner finishes another's plan")
	batchSentAsItCame         = required("an input batch is sent on unchanged")
	repeatAcknowledged        = required("the broker knows a repeat")
	repeatRefused             = required("the broker refuses a batch that it holds")
	sequenceRefused           = required("the broker refuses a sequence or an epoch")
	sequenceWrapped           = required("a sequence wraps")
	lookSpannedWrap           = required("a look spans the wrap")
	producerForgotten         = required("a forgotten producer's batch lands")
	tailTruncated             = required("a new leader lacks a batch")
	lookAwaitedTail           = required("a look waits for replication")
	lookBegunAgain            = required("a new leader truncates below the end that a look awaits")
	refusalForeseen           = required("a refusal is foreseen")
	refusalUnforeseen         = required("a refusal is not foreseen")
	limitRaisedOnRequest      = required("the operator raises a limit, as an error says")
	skippedOnRequest          = required("the operator skips input, as an error says")
	amendedForRefusal         = required("a plan is amended for a refusal")
	amendedForSequence        = required("a plan is amended for its sequence")
	amendedForMissing         = required("a plan is amended for a record that is skipped or gone")
	amendedForFlags           = required("a plan is amended for a topic that the owner lacks")
	amendedForTruncation      = required("a plan is amended since the input was truncated")
	inputTruncated            = required("a source goes on in a new era")
	claimContradicted         = required("a lane has decided other records at a claim's offsets")
	idFreedAcrossLanes        = required("an id is freed in topic scope")
	dropJudgedAgain           = required("a drop is kept in place of its original")
	dropPastRecall            = required("a drop stands although its original is set aside")
	unexpectedCounted         = required("unplanned records are seen in a destination")
	repeatAfterErasure        = required("a record is repeated since its batch was deleted")
	repeatOnForgottenProducer = required("a straggler repeats a record of a forgotten producer")
	stragglerAcrossAmendment  = required("a straggler lands after its plan is amended")
	oldAccountAhead           = required("an account of version 1 is ahead of its position")
	oldZombieFenced           = required("a member of version 1 is fenced")
	openTransactionAborted    = required("a transaction of version 1 is open at the upgrade")
	groupRebuilt              = required("a group is rebuilt")
	rebuildMetPlan            = required("a rebuild finds an unfinished plan")
	rebuildKilled             = required("a rebuild is killed")
	rebuildOvertaken          = required("a rebuild hangs, and another begins")
	recordRepaired            = required("a repair delivers a record that was dropped")
	logLost                   = required("the log is lost")
	cutLogRefused             = required("an owner refuses a log whose start is deleted")
	repeatAfterLostLog        = required("a record is repeated since the log was lost")
	ownerMetRebuild           = required("an owner meets a rebuild")
)

// idsInherited is not required of the usual seeds, which lack its trait.
const idsInherited situation = "a rebuild takes ids from the logs"
