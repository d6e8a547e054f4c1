// +groupName=storage.example.com
package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

type BucketSpec struct {
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="zone is immutable"
	Zone string `json:"zone,omitempty"`

	// +setonce:immutable
	Encrypted bool `json:"encrypted,omitempty"`

	// +setonce:set-once,why="Objects are locked for this long."
	// +kubebuilder:validation:MaxLength=32
	Retention *metav1.Duration `json:"retention,omitempty"`

	// +setonce:set-once
	Expires *metav1.Time `json:"expires,omitempty"`
}

// +kubebuilder:object:root=true
type Bucket struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec BucketSpec `json:"spec"`
}
